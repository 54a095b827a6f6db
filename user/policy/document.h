/* YAML or JSON as a tree with line numbers. Aliases, tags and repeated keys are refused. */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "base/alloc.h"
#include "base/error.h"

/* Text copied from a web page has these, and YAML takes them for letters. */
#define NO_BREAK_SPACE "\u00a0"

enum {
    DOCUMENT_MAX_BYTES = 4 << 20,
    DOCUMENT_MAX_DEPTH = 32,
    DOCUMENT_MAX_NODES = 200000,
};

enum node_kind {
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP,
};

struct node {
    enum node_kind kind;
    bool is_plain;                /* text without quotes */
    bool is_folded;               /* such text over several lines, or in a | or > block */
    char *text;                   /* NULL for a list or a map */
    VECTOR(struct node) children; /* for a map: key, value, key, value... */
    const char *file;             /* borrowed from the caller of document_parse */
    size_t line;
    size_t column;
};

/* An empty text gives a root for which node_is_empty holds. */
int document_parse(const char *file, const char *bytes, size_t length, struct node *root,
                   struct error *error);
void node_free(struct node *node);

/* Puts "file:line:column: " before the error's text, and gives the result back. */
int node_blame(const struct node *node, int result, struct error *error);
#define node_error(node, error, ...)                                                               \
    (error_format(error, __VA_ARGS__), node_blame(node, 0, error), -EINVAL)

/* No node, no value, or null. */
bool node_is_empty(const struct node *node);
/* The value under a key, or NULL. */
const struct node *node_get(const struct node *map, const char *key);
/* Requires a map or an empty node. The allowed keys end with NULL, and a NULL list allows any. */
int node_expect_map(const struct node *node, const char *what, const char *const *keys,
                    struct error *error);
/* Requires one value that is not empty. */
int node_expect_text(const struct node *node, const char *what, struct error *error);

/* Requires "version: 1" in a document's root. */
int node_expect_version(const struct node *root, const char *what, struct error *error);

/* A list's items. A single value counts as a list of one, and an empty one as none. */
size_t node_item_count(const struct node *node);
const struct node *node_item(const struct node *node, size_t index);

#define NODE_FOR_EACH_KEY(key, map)                                                                \
    for (const struct node *key = (map)->children.items;                                           \
         (key) && (key) < (map)->children.items + (map)->children.count; (key) += 2)

static inline const struct node *node_value_of(const struct node *key)
{
    return key + 1;
}
