/* Allocation that ends the program on failure, and a growable array. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrdup_or_null(const char *text);
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* All zeroes is an empty vector. Pushing may move the items. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Appends a zeroed item and gives its address. */
#define VECTOR_PUSH(vector)                                                                        \
    ((vector)->items = vector_make_room((vector)->items, (vector)->count, &(vector)->capacity,     \
                                        sizeof(__typeof__((vector)->items[0]))),                   \
     &(vector)->items[(vector)->count++])

#define VECTOR_FOR_EACH(item, vector)                                                              \
    for (__typeof__((vector)->items[0]) *item = (vector)->items;                                   \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

void *vector_make_room(void *items, size_t count, size_t *capacity, size_t item_size)
    __attribute__((returns_nonnull));

/* Owns its strings. */
typedef VECTOR(char *) string_list;

void string_list_add(string_list *list, const char *text);
bool string_list_has(const string_list *list, const char *text);
void string_list_free(string_list *list);
