#include <string.h>

#include "policy/read/joined_list.h"
#include "policy/read/reader.h"
#include "policy/warn/wide_grants.h"

struct node_source node_source_of(const struct reader *reader, const struct node *node)
{
    char *origin =
        reader->is_profile ? xstrdup(reader->name) : xasprintf("%s:%zu", reader->name, node->line);
    char *place = xasprintf("%s:%zu:%zu", reader->name, node->line, node->column);
    return (struct node_source){
        .source = {origin, place, reader->builder->policy.workspace, reader->is_profile},
        .origin = origin,
        .place = place,
    };
}

void node_source_free(struct node_source *source)
{
    free(source->origin);
    free(source->place);
}

static int read_value(const struct reader *reader, const struct setting *setting,
                      const struct node *node)
{
    AUTO_FREE char *what = xasprintf("%s%s", setting->is_list ? "an item of " : "", setting->key);
    int result = node_expect_text(node, what, reader->error);
    if (result)
        return result;
    AUTO_NODE_SOURCE struct node_source from = node_source_of(reader, node);
    struct policy_builder *builder = reader->builder;
    size_t index = builder->written.count;
    result = setting_apply(builder, setting, &from.source, node->text, reader->error);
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
    AUTO_NODE_SOURCE struct node_source from = node_source_of(reader, node);
    result = builder_count_rule(reader->builder, reader->error);
    if (!result)
        result = path_parse_pattern(reader->builder, &from.source, node->text,
                                    VECTOR_PUSH(&rule->except), reader->error);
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
        builder_alert(reader->builder, "%s", mistake);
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

static int read_restriction(const struct reader *reader, const struct setting *setting,
                            const struct node *map)
{
    static const char *const keys[] = {"path", "except", NULL};
    const struct node *path = node_get(map, "path");
    const struct node *except = node_get(map, "except");
    int result = node_expect_map(map, "a restriction", keys, reader->error);
    if (!result && !path)
        return node_error(map, reader->error, "the restriction has no path; add \"path: ...\"");
    if (result || (result = refuse_bare_tilde(except, reader->error)) ||
        (result = read_value(reader, setting, path)))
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

static int read_item(const struct reader *reader, const struct setting *setting,
                     const struct node *item)
{
    bool is_files = !strcmp(setting->section, "files");
    if (item->kind == NODE_MAP && is_files && (setting->detail & FILE_RESTRICTIONS))
        return read_restriction(reader, setting, item);
    if (is_files && node_get(item, "except"))
        return node_error(
            item, reader->error,
            "only deny and deny-write take except; grant the path, and deny the part");
    if (item->kind == NODE_MAP && !strcmp(setting->key, "allow"))
        return inspection_read_rule(reader, item);
    return read_value(reader, setting, item);
}

static int read_setting(const struct reader *reader, const struct setting *setting,
                        const struct node *value)
{
    if (!setting->is_list)
        return read_value(reader, setting, value);
    int result = refuse_bare_tilde(value, reader->error);
    for (size_t i = 0; i < node_item_count(value) && !result; i++)
        result = read_item(reader, setting, node_item(value, i));
    return result;
}

static int read_variables(const struct reader *reader, const struct node *map)
{
    int result = node_expect_map(map, "set", NULL, reader->error);
    if (result)
        return result;
    NODE_FOR_EACH_KEY (key, map) {
        const struct node *value = node_value_of(key);
        if (value->kind != NODE_TEXT)
            return node_expect_text(value, "a variable's value", reader->error);
        AUTO_NODE_SOURCE struct node_source from = node_source_of(reader, key);
        result = settings_set_variable(reader->builder, &from.source, key->text, value->text,
                                       reader->error);
        if (result)
            return node_blame(key, result, reader->error);
        if (*value->text && node_is_empty(value))
            builder_alert(
                reader->builder,
                "%s: %s is set to the text \"%s\", not unset; write \"\" for an empty value",
                from.origin, key->text, value->text);
    }
    return 0;
}

struct section {
    const char *name;
    const char *keys[6];
};

static int read_section(const struct reader *reader, const struct section *section,
                        const struct node *map)
{
    int result = node_expect_map(map, section->name, section->keys, reader->error);
    if (result || !map)
        return result;
    NODE_FOR_EACH_KEY (key, map) {
        const struct setting *setting = setting_of_key(section->name, key->text);
        result = setting ? read_setting(reader, setting, node_value_of(key))
                         : read_variables(reader, node_value_of(key));
        if (result)
            return result;
    }
    return 0;
}

static bool is_for_exec_only(const char *key)
{
    return !strcmp(key, "home") || !strcmp(key, "env") || !strcmp(key, "credentials") ||
           !strcmp(key, "limits");
}

/* A profile's are left out instead. */
static int refuse_exec_keys(const struct node *root, struct error *error)
{
    NODE_FOR_EACH_KEY (key, root)
        if (is_for_exec_only(key->text))
            return node_error(key, error,
                              "a host scope does not start its tasks, so it cannot set their %s; "
                              "remove the key, and give it to a \"bpfsbx exec\" inside the scope",
                              key->text);
    return 0;
}

int sections_read(const struct reader *reader, const struct node *root)
{
    static const struct section sections[] = {
        {"files", {"read", "write", "deny-write", "deny", "unprotect"}},
        {"env", {"pass", "set"}},
        {"network", {"allow", "deny", "listen"}},
        {"limits", {"timeout", "memory", "pids", "cpus"}},
    };
    bool is_scope = reader->builder->request->host != NULL;
    if (is_scope && !reader->is_profile && refuse_exec_keys(root, reader->error))
        return -EINVAL;
    const struct node *home = is_scope ? NULL : node_get(root, "home");
    int result = home ? read_setting(reader, setting_of_key("", "home"), home) : 0;
    for (size_t i = 0; i < ARRAY_SIZE(sections) && !result; i++)
        if (!is_scope || !is_for_exec_only(sections[i].name))
            result = read_section(reader, &sections[i], node_get(root, sections[i].name));
    return result || is_scope ? result
                              : inspection_read_credentials(reader, node_get(root, "credentials"));
}
