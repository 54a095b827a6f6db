#include "daemon/protocol.h"

#include "base/host_name.h"
#include "base/text.h"
#include "policy/copies.h"
#include "policy/protocol.h"
#include "policy/rule_index.h"

enum {
    MAX_ERRNO = 4095,
    MAX_FILE_RULES =
        UINT16_MAX - 64, /* an anchor holds a rule's number, and the daemon adds some */
    MAX_SOURCES = 2 * POLICY_MAX_RULES, /* each becomes a restriction in every other scope */
    ALL_EFFECTS = 2 * FILE_FIXED - 1,
};

void loader_write_result(struct buffer *body, int result, const struct error *error,
                         const struct host_scope *scope)
{
    field_add_number(body, (uint32_t)-result);
    field_add_text(body, result ? error->text : scope->fault);
    if (result)
        return;
    field_add_number(body, scope->state);
    field_add_texts(body, &scope->policy.sources);
    copies_write_fields(body, &scope->policy.copies);
    field_add_texts(body, &scope->policy.warnings);
    policy_write_file_rules(body, &scope->policy);
    policy_write_network_rules(body, &scope->policy);
}

/* Absolute, with no empty or dot part. */
static bool is_normal_path(const char *path)
{
    return *path == '/' && !strstr(path, "//") && !strstr(path, "/./") && !strstr(path, "/../") &&
           !text_ends_with(path + 1, "/") && !text_ends_with(path, "/.") &&
           !text_ends_with(path, "/..");
}

static bool is_valid_pattern(const struct path_pattern *pattern)
{
    return is_normal_path(pattern->path) && !(pattern->name && strchr(pattern->name, '/'));
}

static bool are_valid_files(const struct policy *policy)
{
    bool is_valid = policy->files.count <= MAX_FILE_RULES && policy->sources.count <= MAX_SOURCES &&
                    (!policy->workspace || is_normal_path(policy->workspace)) &&
                    (!policy->real_home || is_normal_path(policy->real_home));
    VECTOR_FOR_EACH (source, &policy->sources)
        is_valid &= **source == '/';
    VECTOR_FOR_EACH (rule, &policy->files) {
        is_valid &= rule->effects <= ALL_EFFECTS && is_valid_pattern(&rule->pattern) &&
                    (!rule->except.count || rule->effects & (FILE_DENY | FILE_DENY_WRITE));
        VECTOR_FOR_EACH (except, &rule->except)
            is_valid &= is_valid_pattern(except);
    }
    return is_valid;
}

/* A scope has no inspected rule, for which the daemon would read files as root. */
static bool is_valid_network(const struct policy *policy)
{
    bool is_valid = true;
    char name[HOST_NAME_SIZE];
    VECTOR_FOR_EACH (rule, &policy->names)
        is_valid &= !rule->requests.count && !rule->credential &&
                    host_name_normalize(rule->name, strlen(rule->name), name);
    VECTOR_FOR_EACH (rule, &policy->addresses)
        is_valid &= rule->protocols <= (NET_TCP | NET_UDP);
    return is_valid;
}

bool loader_read_result(const struct message *message, struct host_scope *scope, int *result,
                        struct error *error)
{
    struct cursor body = fields_open(&message->body);
    uint32_t code = field_number(&body);
    const char *text = field_optional_text(&body);
    if (message->type != LOADER_RESULT || code > MAX_ERRNO || (code && !text))
        return false;
    *result = code ? error_set(error, (int)code, "%s", text) : 0;
    if (code)
        return true;

    uint32_t state = field_number(&body);
    AUTO(policy_free) struct policy policy = {.home_mode = HOME_REAL};
    field_copy_texts(&body, &policy.sources);
    copies_read_fields(&body, &policy.copies);
    field_copy_texts(&body, &policy.warnings);
    policy_read_file_rules(&body, &policy);
    policy_read_network_rules(&body, &policy);
    if (body.overrun || body.left || state > SCOPE_UNREADABLE || (state == SCOPE_WHOLE) != !text ||
        !are_valid_files(&policy) || !is_valid_network(&policy))
        return false;
    rule_index_build(&policy);
    policy_free(&scope->policy);
    scope->policy = policy;
    policy = (struct policy){0};
    scope->state = (enum scope_state)state;
    free(scope->fault);
    scope->fault = xstrdup_or_null(text);
    return true;
}
