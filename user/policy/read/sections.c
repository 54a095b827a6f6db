#include "policy/read/sections.h"

#include <string.h>

#include "policy/read/inspection.h"
#include "policy/read/joined_list.h"
#include "policy/read/keys.h"
#include "policy/read/path_syntax.h"
#include "policy/warn/path_mistakes.h"

struct source source_of_node(const struct reader *reader, const struct node *node)
{
    return (struct source){
        .origin = reader->is_profile ? xstrdup(reader->name)
                                     : xasprintf("%s:%zu", reader->name, node->line),
        .place = xasprintf("%s:%zu:%zu", reader->name, node->line, node->column),
        .directory = reader->builder->policy.workspace,
        .is_profile = reader->is_profile,
    };
}

void source_free(struct source *source)
{
    free(source->origin);
    free(source->place);
}

int section_read_text(const struct reader *reader, const struct policy_key *key,
                      const struct node *node)
{
    AUTO_FREE char *what =
        xasprintf("%s%s", key->is_list ? "an item of " : "", key->name ? key->name : key->section);
    int result = node_expect_text(node, what, reader->error);
    if (result)
        return result;
    AUTO_SOURCE struct source from = source_of_node(reader, node);
    struct policy_builder *builder = reader->builder;
    size_t index = builder->written.count;
    result = key_apply(builder, &(struct key_value){key, &from, node->text}, reader->error);
    if (builder->written.count > index)
        builder->written.items[index].is_folded = node->is_folded;
    return result ? node_blame(node, result, reader->error) : 0;
}

static int read_exception(const struct reader *reader, const struct node *node,
                          struct file_rule *rule)
{
    int result = node_expect_text(node, "an item of except", reader->error);
    if (result)
        return result;
    AUTO_SOURCE struct source from = source_of_node(reader, node);
    result = builder_count_rule(reader->builder, reader->error);
    if (!result)
        result = path_parse_pattern(reader->builder, &from, node->text, VECTOR_PUSH(&rule->except),
                                    reader->error);
    if (reader->is_profile)
        return result;
    AUTO(string_list_free)
    string_list items = result == -EINVAL
                            ? path_split_list(reader->builder, from.origin, node->text, false)
                            : (string_list){0};
    if (items.count > 1)
        result = joined_list_refuse(from.origin, &items, reader->error);
    if (result)
        return node_blame(node, result, reader->error);
    AUTO_FREE char *mistake =
        path_find_mistake(reader->builder, from.origin, 0, node->text, node->is_folded);
    if (mistake)
        builder_warn(reader->builder, WARN_EXEC, "%s", mistake);
    return 0;
}

/* YAML reads "deny: ~" as nothing, and its writer may have meant either that or the home. */
static int refuse_bare_tilde(const struct node *node, struct error *error)
{
    if (node && node->is_plain && !strcmp(node->text, "~"))
        return node_error(node, error,
                          "a bare ~ is YAML's null; write \"~\" for the home, or [] for nothing");
    return 0;
}

int section_read_restriction(const struct reader *reader, const struct policy_key *key,
                             const struct node *node)
{
    if (node->kind != NODE_MAP)
        return section_read_text(reader, key, node);
    static const char *const keys[] = {"path", "except", NULL};
    const struct node *path = node_get(node, "path");
    const struct node *except = node_get(node, "except");
    int result = node_expect_map(node, "a restriction", keys, reader->error);
    if (!result && !path)
        return node_error(node, reader->error, "the restriction has no path; add \"path: ...\"");
    if (result || (result = refuse_bare_tilde(except, reader->error)) ||
        (result = section_read_text(reader, key, path)))
        return result;

    struct policy_builder *builder = reader->builder;
    if (node_item_count(except) && ++builder->except_rule_count > POLICY_MAX_EXCEPT_RULES)
        return node_error(except, reader->error, "more than %d rules have except; merge some",
                          POLICY_MAX_EXCEPT_RULES);
    for (size_t i = 0; i < node_item_count(except) && !result; i++)
        result = read_exception(reader, node_item(except, i),
                                &builder->written.items[builder->written.count - 1].rule);
    return result;
}

int section_read_grant(const struct reader *reader, const struct policy_key *key,
                       const struct node *node)
{
    if (node_get(node, "except"))
        return node_error(
            node, reader->error,
            "only deny and deny-write take except; grant the path, and deny the part");
    return section_read_text(reader, key, node);
}

int section_read_destination(const struct reader *reader, const struct policy_key *key,
                             const struct node *node)
{
    return node->kind == NODE_MAP ? inspection_read_rule(reader, node)
                                  : section_read_text(reader, key, node);
}

int section_read_variables(const struct reader *reader, const struct policy_key *key,
                           const struct node *node)
{
    int result = node_expect_map(node, key->name, NULL, reader->error);
    if (result)
        return result;
    NODE_FOR_EACH_KEY (name, node) {
        const struct node *value = node_value_of(name);
        if (value->kind != NODE_TEXT)
            return node_expect_text(value, "a variable's value", reader->error);
        AUTO_SOURCE struct source from = source_of_node(reader, name);
        result = key_add_variable(reader->builder, &from, name->text, value->text, reader->error);
        if (result)
            return node_blame(name, result, reader->error);
        if (*value->text && node_is_empty(value))
            builder_warn(
                reader->builder, WARN_EXEC,
                "%s: %s is set to the text \"%s\", not unset; write \"\" for an empty value",
                from.origin, name->text, value->text);
    }
    return 0;
}

static int read_key(const struct reader *reader, const struct policy_key *key,
                    const struct node *value)
{
    key_reader *read_one = key->read ? key->read : section_read_text;
    if (!key->is_list)
        return read_one(reader, key, value);
    int result = refuse_bare_tilde(value, reader->error);
    for (size_t i = 0; i < node_item_count(value) && !result; i++)
        result = read_one(reader, key, node_item(value, i));
    return result;
}

static int read_section(const struct reader *reader, const char *section, const struct node *node)
{
    const struct policy_key *bare = key_find(section, NULL);
    if (bare)
        return read_key(reader, bare, node);
    AUTO_FREE const char **names = key_names(section);
    int result = node_expect_map(node, section, names, reader->error);
    if (result)
        return result;
    NODE_FOR_EACH_KEY (name, node)
        if ((result = read_key(reader, key_find(section, name->text), node_value_of(name))))
            return result;
    return 0;
}

static int refuse_exec_sections(const struct node *root, struct error *error)
{
    NODE_FOR_EACH_KEY (name, root)
        for (const struct policy_section *section = policy_sections; section->name; section++)
            if (section->is_exec_only && !strcmp(section->name, name->text))
                return node_error(
                    name, error,
                    "a host scope does not start its tasks, so it cannot set their %s; "
                    "remove the key, and give it to a \"bpfsbx exec\" inside the scope",
                    name->text);
    return 0;
}

int sections_read(const struct reader *reader, const struct node *root)
{
    bool is_scope = reader->builder->request->host != NULL;
    int result = is_scope && !reader->is_profile ? refuse_exec_sections(root, reader->error) : 0;
    const struct node *credentials = node_get(root, "credentials");
    for (const struct policy_section *section = policy_sections; section->name; section++) {
        const struct node *node = node_get(root, section->name);
        if (!result && node && node != credentials && !(is_scope && section->is_exec_only))
            result = read_section(reader, section->name, node);
    }
    return result || is_scope ? result : inspection_read_credentials(reader, credentials);
}
