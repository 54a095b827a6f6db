#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

static void *or_exit(void *allocated)
{
    if (allocated)
        return allocated;
    (void)fputs("bpfsbx: out of memory\n", stderr);
    _exit(EXIT_REFUSED);
}

void *xcalloc(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return or_exit(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return or_exit(strdup(text));
}

char *xstrdup_or_null(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    return or_exit(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_exit(length < 0 ? NULL : text);
}

void *vector_make_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (!items || count == *capacity) {
        *capacity = count ? count * 2 : 8;
        items = xreallocarray(items, *capacity, item_size);
    }
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

void string_list_add(string_list *list, const char *text)
{
    char *copy = xstrdup(text);
    *VECTOR_PUSH(list) = copy;
}

bool string_list_has(const string_list *list, const char *text)
{
    VECTOR_FOR_EACH (item, list)
        if (!strcmp(*item, text))
            return true;
    return false;
}

void string_list_free(string_list *list)
{
    VECTOR_FOR_EACH (text, list)
        free(*text);
    free(list->items);
    *list = (string_list){0};
}
