/* Filters YAML. What lies below the top level is written in flow style. */
#include <string.h>

#include "policy/document.h"
#include "workspace/settings/carry.h"

/* Numbers and truth values keep their type only without quotes. */
static void write_text(const struct node *node, const char *text, struct buffer *out)
{
    if (node->is_plain && *text && !strpbrk(text, ":,[]{}#\n")) {
        buffer_add_text(out, text);
        return;
    }
    buffer_add_char(out, '\'');
    for (; *text; text++)
        buffer_printf(out, *text == '\'' ? "%c'" : "%c", *text);
    buffer_add_char(out, '\'');
}

static void filter_node(const struct carrier *carrier, const struct node *node, const char *name,
                        struct buffer *out);

// NOLINTNEXTLINE(misc-no-recursion): bounded by DOCUMENT_MAX_DEPTH
static void filter_children(const struct carrier *carrier, const struct node *node,
                            const char *parent, struct buffer *out)
{
    bool is_map = node->kind == NODE_MAP;
    for (size_t i = is_map; node->children.items && i < node->children.count; i += is_map ? 2 : 1) {
        const struct node *key = is_map ? &node->children.items[i - 1] : NULL;
        if (key && (!key->text || strlen(parent) + strlen(key->text) > CARRY_MAX_NAME_BYTES))
            continue;
        AUTO_FREE char *name =
            xasprintf("%s%s%s", parent, key && *parent ? "." : "", key ? key->text : "");
        AUTO_BUFFER struct buffer value = {0};
        filter_node(carrier, &node->children.items[i], name, &value);
        if (!value.length)
            continue;
        if (out->length && *parent)
            buffer_add_text(out, ", ");
        if (key)
            write_text(key, key->text, out);
        buffer_printf(out, "%s%s%s", key ? ": " : "", buffer_text(&value), *parent ? "" : "\n");
    }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DOCUMENT_MAX_DEPTH
static void filter_node(const struct carrier *carrier, const struct node *node, const char *name,
                        struct buffer *out)
{
    if (node->kind == NODE_TEXT) {
        const char *kept = node_is_empty(node) ? NULL : carry_value(carrier, name, node->text);
        if (kept)
            write_text(node, kept, out);
        return;
    }
    AUTO_BUFFER struct buffer children = {0};
    filter_children(carrier, node, name, &children);
    if (children.length)
        buffer_printf(out, node->kind == NODE_MAP ? "{%s}" : "[%s]", buffer_text(&children));
}

bool carry_yaml(const struct carrier *carrier, const char *text, struct buffer *out)
{
    AUTO(node_free) struct node root = {0};
    struct error unshown; /* it may quote a secret */
    if (document_parse(carrier->source, text, strlen(text), &root, &unshown))
        return false;
    if (root.kind == NODE_MAP)
        filter_children(carrier, &root, "", out);
    return root.kind == NODE_MAP || node_is_empty(&root);
}
