#include "policy/read/operations.h"

#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "policy/read/request_rule.h"
#include "policy/request/git.h"
#include "policy/request/git_push.h"
#include "policy/request/graphql.h"
#include "policy/warn/values.h"

static int count_rule(const struct reader *reader, const struct node *node)
{
    int result = builder_count_rule(reader->builder, reader->error);
    return result ? node_blame(node, result, reader->error) : 0;
}

/* An empty list could be meant as "none" or as "all". */
static int expect_items(const struct reader *reader, const struct node *list, const char *what)
{
    if (!node_item_count(list))
        return node_error(list, reader->error, "%s is empty; list some, or remove it", what);
    return 0;
}

static int read_graphql(const struct reader *reader, const struct node *list,
                        struct request_rule *entry)
{
    int result = expect_items(reader, list, "graphql");
    for (size_t i = 0; i < node_item_count(list) && !result; i++) {
        const struct node *item = node_item(list, i);
        if ((result = node_expect_text(item, "a type of operation", reader->error)))
            return result;
        unsigned bit = 0;
        while (graphql_operation_names[bit] &&
               strcmp(graphql_operation_names[bit], item->text) != 0)
            bit++;
        if (!graphql_operation_names[bit]) {
            AUTO_FREE char *advice = suggest_choice(item->text, graphql_operation_names);
            return node_error(item, reader->error, "unknown type of operation \"%.200s\"; %s",
                              item->text, advice);
        }
        entry->graphql |= 1U << bit;
    }
    return result;
}

static bool is_pointer(const char *text)
{
    for (const char *at = text; (at = strchr(at, '~')); at++)
        if (at[1] != '0' && at[1] != '1')
            return false;
    return *text == '/';
}

/* Without quotes, a number, true, false and null keep their JSON type. */
static int read_json_value(const struct reader *reader, const struct node *node,
                           struct json_rule *rule)
{
    if (node->kind != NODE_TEXT || (node->is_plain && !*node->text))
        return node_error(node, reader->error,
                          "a pointer takes a string, a number, true, false or null, or a list of "
                          "them; write a longer pointer to look inside an object");
    json_auto_t *value = node->is_plain ? json_loads(node->text, JSON_DECODE_ANY, NULL) : NULL;
    value = value ? value : json_string(node->text);
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    if (!text)
        return node_error(node, reader->error, "this value is not UTF-8 text");
    *VECTOR_PUSH(&rule->values) = text;
    return count_rule(reader, node);
}

static int read_json(const struct reader *reader, const struct node *map,
                     struct request_rule *entry)
{
    int result = node_expect_map(map, "json", NULL, reader->error);
    if (result)
        return result;
    if (!map->children.count)
        return node_error(map, reader->error, "json is empty; write, say, {/method: tools/list}");
    NODE_FOR_EACH_KEY (key, map) {
        if ((result = node_expect_text(key, "a JSON pointer", reader->error)))
            return result;
        if (!is_pointer(key->text))
            return node_error(key, reader->error,
                              "\"%.200s\" is not a JSON pointer; write one such as /params/name, "
                              "with ~1 for a slash and ~0 for a tilde",
                              key->text);
        struct json_rule *rule = VECTOR_PUSH(&entry->json);
        rule->pointer = xstrdup(key->text);
        const struct node *values = node_value_of(key);
        result = values->kind == NODE_LIST ? expect_items(reader, values, "the list of values")
                                           : read_json_value(reader, values, rule);
        for (size_t i = 0; values->kind == NODE_LIST && i < values->children.count && !result; i++)
            result = read_json_value(reader, &values->children.items[i], rule);
        if (result)
            return result;
    }
    return 0;
}

static int read_request(const struct reader *reader, const struct node *item,
                        struct name_rule *rule)
{
    static const char *const keys[] = {"request", "json", "graphql", NULL};
    bool is_map = item->kind == NODE_MAP;
    int result = is_map ? node_expect_map(item, "a request", keys, reader->error) : 0;
    const struct node *line = is_map ? node_get(item, "request") : item;
    if (!result && !line)
        return node_error(item, reader->error,
                          "the item has no request; add, say, \"request: POST /graphql\"");
    /* The first request was counted as a rule together with its host. */
    if (result || (result = node_expect_text(line, "a request", reader->error)) ||
        (rule->requests.count && (result = count_rule(reader, item))))
        return result;
    struct request_rule *entry = VECTOR_PUSH(&rule->requests);
    if ((result = request_parse(line->text, entry, reader->error)))
        return node_blame(line, result, reader->error);
    AUTO_SOURCE struct source from = source_of_node(reader, item);
    warn_of_request(reader->builder, from.origin, entry);
    const struct node *json = is_map ? node_get(item, "json") : NULL;
    const struct node *graphql = is_map ? node_get(item, "graphql") : NULL;
    result = json ? read_json(reader, json, entry) : 0;
    return graphql && !result ? read_graphql(reader, graphql, entry) : result;
}

int operations_read_requests(const struct reader *reader, const struct node *list,
                             struct name_rule *rule)
{
    if (!node_item_count(list))
        return node_error(list, reader->error,
                          "requests is empty; list some, such as \"GET /**\", or remove the rule");
    int result = 0;
    for (size_t i = 0; i < node_item_count(list) && !result; i++)
        result = read_request(reader, node_item(list, i), rule);
    return result;
}

static int read_refs(const struct reader *reader, const struct node *list,
                     struct request_rule *entry)
{
    int result = expect_items(reader, list, "refs");
    for (size_t i = 0; i < node_item_count(list) && !result; i++) {
        const struct node *item = node_item(list, i);
        if ((result = node_expect_text(item, "a ref", reader->error)))
            return result;
        if (!git_ref_is_valid(item->text, true))
            return node_error(item, reader->error,
                              "\"%.200s\" is not a ref's full name; write one such as "
                              "\"refs/heads/agent/**\"",
                              item->text);
        for (const char *at = item->text; (at = strstr(at, "**")); at++)
            if (at[-1] != '/' || (at[2] && at[2] != '/'))
                return node_error(item, reader->error,
                                  "** stands for whole segments; write * within a segment");
        string_list_add(&entry->refs, item->text);
        result = count_rule(reader, item);
    }
    return result;
}

static int read_repository(const struct reader *reader, const struct node *item,
                           enum request_kind kind, struct name_rule *rule)
{
    int result = node_expect_text(item, "a repository", reader->error);
    if (result || (result = count_rule(reader, item)))
        return result;
    const char *path = item->text + (*item->text == '/');
    size_t length = git_repository_length(path, strlen(path) - text_ends_with(path, "/"));
    if (!length || strchr(path, ':'))
        return node_error(item, reader->error,
                          "write the repository's path without the host, as in team/app");
    AUTO_FREE char *line = xasprintf("* /%.*s", (int)length, path);
    struct request_rule *entry = VECTOR_PUSH(&rule->requests);
    if ((result = request_parse(line, entry, reader->error)))
        return node_blame(item, result, reader->error);
    entry->kind = kind;
    return 0;
}

int operations_read_git(const struct reader *reader, const struct node *map, struct name_rule *rule)
{
    static const char *const keys[] = {"fetch", "push", "refs", NULL};
    int result = node_expect_map(map, "git", keys, reader->error);
    if (result)
        return result;
    const struct node *fetch = node_get(map, "fetch");
    const struct node *push = node_get(map, "push");
    const struct node *refs = node_get(map, "refs");
    if (!node_item_count(fetch) && !node_item_count(push))
        return node_error(map, reader->error,
                          "git lists no repository; add, say, \"fetch: [team/app]\"");
    if (refs && !node_item_count(push))
        return node_error(refs, reader->error,
                          "refs limits a push, not a fetch; list repositories under push");
    for (size_t i = 0; i < node_item_count(fetch) && !result; i++)
        result = read_repository(reader, node_item(fetch, i), REQUEST_GIT_FETCH, rule);
    for (size_t i = 0; i < node_item_count(push) && !result; i++) {
        result = read_repository(reader, node_item(push, i), REQUEST_GIT_PUSH, rule);
        if (!result && refs)
            result = read_refs(reader, refs, &rule->requests.items[rule->requests.count - 1]);
    }
    return result;
}
