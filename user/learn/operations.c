/* Turns logged git, GraphQL and JSON requests into inspected rules, and writes those. */
#include <string.h>

#include "base/text.h"
#include "learn/observations.h"
#include "learn/yaml.h"
#include "policy/request/git.h"
#include "policy/request/git_push.h"
#include "policy/request/graphql.h"

static bool add_git(struct observations *observations, const char *host, const char *pattern,
                    const char *operation)
{
    const char *end = text_ends_with(pattern, "/info/refs")
                          ? pattern + strlen(pattern) - strlen("/info/refs")
                          : strrchr(pattern, '/');
    int length = (int)git_repository_length(pattern, (size_t)(end - pattern)) - 1;
    if (length <= 0)
        return false;
    AUTO_FREE char *words = xstrndup(operation, strcspn(operation, ":"));
    char *rest = words;
    const char *verb = strsep(&rest, " ");
    if (strcmp(verb, "fetch") != 0 && strcmp(verb, "push") != 0)
        return false;
    text_set_addf(&observations->git, "%s %s %.*s", host, verb, length, pattern + 1);
    while (rest) {
        const char *ref = strsep(&rest, " ");
        if (git_ref_is_valid(ref, false) && !ref[yaml_literal_length(ref)])
            text_set_addf(&observations->git, "%s %s %.*s %s", host, verb, length, pattern + 1,
                          ref);
    }
    return true;
}

static char *graphql_condition(const char *types)
{
    uint32_t operations = 0;
    AUTO_FREE char *words = xstrndup(types, strcspn(types, ":"));
    for (unsigned i = 0; graphql_operation_names[i]; i++)
        operations |= strstr(words, graphql_operation_names[i]) ? 1U << i : 0;
    AUTO_FREE char *list = graphql_format(operations, ", ");
    return operations ? xasprintf("graphql: [%s]", list) : NULL;
}

/* A logged value with a '*' would become a pattern. */
static char *json_condition(const char *text)
{
    json_auto_t *values = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);
    AUTO_BUFFER struct buffer map = {0};
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at)) {
        const json_t *value = json_object_iter_value(at);
        if (*json_object_iter_key(at) != '/' || json_is_object(value) || json_is_array(value))
            return NULL;
        buffer_add_text(&map, map.length ? ", " : "");
        yaml_add_quoted(&map, json_object_iter_key(at));
        buffer_add_text(&map, ": ");
        if (json_is_string(value)) {
            yaml_add_quoted(&map, json_string_value(value));
        } else {
            AUTO_FREE char *plain = json_dumps(value, JSON_ENCODE_ANY);
            buffer_add_text(&map, plain);
        }
    }
    return map.length && !strchr(map.data, '*') ? xasprintf("json: {%s}", map.data) : NULL;
}

bool observations_add_operation(struct observations *observations, const struct decision *decision,
                                const char *host, const char *method, const char *pattern)
{
    const char *reason = decision->reason ? decision->reason : "";
    AUTO_FREE char *condition = NULL;
    if (text_starts_with(reason, "git ") && add_git(observations, host, pattern, reason + 4))
        return true;
    if (text_starts_with(reason, "GraphQL "))
        condition = graphql_condition(reason + strlen("GraphQL "));
    else if (text_starts_with(reason, "JSON "))
        condition = json_condition(reason + strlen("JSON "));
    else if (!text_starts_with(reason, "git ") && !text_starts_with(reason, REQUEST_JUDGED_BODY))
        return false;
    /* The bare request would allow every body. */
    if (!condition) {
        observations_leave_out(observations, decision, "no rule can be written for its body");
        return true;
    }
    text_set_addf(&observations->bodies, "%s {request: \"%s %s\", %s}", host, method, pattern,
                  condition);
    return true;
}

/* Appends what follows the prefix in each text that has it. */
static void add_items(struct buffer *list, const struct text_set *set, const char *prefix,
                      bool are_scalars)
{
    for (size_t i = text_set_position(set, prefix);
         i < set->texts.count && text_starts_with(set->texts.items[i], prefix); i++) {
        buffer_add_text(list, list->length ? ", " : "");
        (are_scalars ? yaml_add_scalar : buffer_add_text)(list,
                                                          set->texts.items[i] + strlen(prefix));
    }
}

/* Each repository gets a rule for its own refs. One with no logged ref would get them all. */
static void write_pushes(const struct text_set *git, const char *host, struct buffer *out)
{
    AUTO_FREE char *start = xasprintf("%s push ", host);
    VECTOR_FOR_EACH (text, &git->texts) {
        if (!text_starts_with(*text, start) || strchr(*text + strlen(start), ' '))
            continue;
        AUTO_FREE char *prefix = xasprintf("%s ", *text);
        AUTO_BUFFER struct buffer refs = {0};
        add_items(&refs, git, prefix, true);
        buffer_printf(out, "    - host: %s\n      git: {push: [", host);
        yaml_add_scalar(out, *text + strlen(start));
        if (refs.length)
            buffer_printf(out, "], refs: [%s]}\n", refs.data);
        else
            buffer_add_text(out, "], refs: [\"refs/heads/agent/**\"]}  # the log names no ref\n");
    }
}

/* Many paths fold into one pattern, which may cover a path whose body was judged. */
static void warn_of_patterns(const struct observations *observations, const char *host,
                             struct buffer *out)
{
    AUTO_FREE char *start = xasprintf("%s ", host);
    VECTOR_FOR_EACH (text, &observations->requests.texts) {
        if (!text_starts_with(*text, start) || !text_ends_with(*text, "/**"))
            continue;
        const char *request = *text + strlen(start);
        AUTO_FREE char *stem = xstrndup(request, strlen(request) - strlen("/**"));
        const char *folder = strchrnul(stem, '/');
        AUTO_FREE char *body = xasprintf("%s {request: \"%s", host, stem);
        AUTO_FREE char *push = xasprintf("%s push %s", host, folder + (*folder == '/'));
        if (text_set_has_prefix(&observations->bodies, body) ||
            (text_starts_with(stem, "POST ") && text_set_has_prefix(&observations->git, push)))
            buffer_printf(out, "    # WARNING: %s allows any body or push there; narrow it.\n",
                          request);
    }
}

void observations_write_inspected(const struct observations *observations, struct buffer *out)
{
    VECTOR_FOR_EACH (host, &observations->inspected.texts) {
        AUTO_FREE char *prefix = xasprintf("%s ", *host);
        AUTO_FREE char *fetch_prefix = xasprintf("%s fetch ", *host);
        AUTO_BUFFER struct buffer requests = {0};
        AUTO_BUFFER struct buffer fetched = {0};
        add_items(&requests, &observations->requests, prefix, true);
        add_items(&requests, &observations->bodies, prefix, false);
        add_items(&fetched, &observations->git, fetch_prefix, true);
        warn_of_patterns(observations, *host, out);
        if (requests.length || fetched.length)
            buffer_printf(out, "    - host: %s\n", *host);
        if (requests.length)
            buffer_printf(out, "      requests: [%s]\n", requests.data);
        if (fetched.length)
            buffer_printf(out, "      git: {fetch: [%s]}\n", fetched.data);
        write_pushes(&observations->git, *host, out);
    }
}
