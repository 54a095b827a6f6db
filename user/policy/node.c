#include <string.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "policy/document.h"

void node_free(struct node *node)
{
    VECTOR_FOR_EACH (child, &node->children)
        node_free(child);
    free(node->children.items);
    free(node->text);
    *node = (struct node){0};
}

int node_blame(const struct node *node, int result, struct error *error)
{
    bool is_pasted = node->text && strstr(node->text, NO_BREAK_SPACE);
    error_format(error, "%s:%zu:%zu: %s%s", node->file, node->line, node->column, error->text,
                 is_pasted ? " (it has no-break spaces; replace them with plain ones)" : "");
    return result;
}

bool node_is_empty(const struct node *node)
{
    return !node || (node->is_plain && (!*node->text || !strcasecmp(node->text, "null")));
}

const struct node *node_get(const struct node *map, const char *key)
{
    if (!map || map->kind != NODE_MAP)
        return NULL;
    NODE_FOR_EACH_KEY (candidate, map)
        if (!strcmp(candidate->text, key))
            return node_value_of(candidate);
    return NULL;
}

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words != NULL;
}

int node_expect_map(const struct node *node, const char *what, const char *const *keys,
                    struct error *error)
{
    if (node_is_empty(node))
        return 0;
    if (node->kind != NODE_MAP)
        return node_error(node, error, "%s must hold keys, not %s; write \"%s: ...\"", what,
                          node->kind == NODE_LIST ? "a list" : "a single value",
                          keys ? keys[0] : "NAME");
    NODE_FOR_EACH_KEY (key, node) {
        if (!keys || is_among(key->text, keys))
            continue;
        AUTO_FREE char *advice = suggest_choice(key->text, keys);
        return node_error(key, error, "unknown key \"%.200s\" in %s; %s", key->text, what, advice);
    }
    return 0;
}

int node_expect_text(const struct node *node, const char *what, struct error *error)
{
    if (node->kind == NODE_LIST)
        return node_error(node, error,
                          "%s must be one value, not a list; quote a value that starts with \"[\"",
                          what);
    if (node->kind == NODE_MAP)
        return node_error(node, error,
                          "%s must be one value, not keys; quote a value that holds \": \"", what);
    if (node_is_empty(node) || !*node->text)
        return node_error(node, error, "%s is empty; give it a value or remove it", what);
    return 0;
}

int node_expect_version(const struct node *root, const char *what, struct error *error)
{
    const struct node *version = node_get(root, "version");
    if (!version)
        return node_error(root, error, "%s has no version; start it with \"version: 1\"", what);
    if (version->kind != NODE_TEXT ||
        (strcmp(version->text, "1") != 0 && strcmp(version->text, "1.0") != 0))
        return node_error(version, error,
                          "this bpfsbx does not know that version; write \"version: 1\"");
    return 0;
}

size_t node_item_count(const struct node *node)
{
    if (node_is_empty(node))
        return 0;
    return node->kind == NODE_LIST ? node->children.count : 1;
}

const struct node *node_item(const struct node *node, size_t index)
{
    return node->kind == NODE_LIST ? &node->children.items[index] : node;
}
