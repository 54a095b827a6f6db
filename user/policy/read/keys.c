#include <ctype.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "policy/destination.h"
#include "policy/quantity.h"
#include "policy/read/joined_list.h"
#include "policy/variable.h"
#include "policy/warn/wide_grants.h"

enum limit {
    LIMIT_TIMEOUT,
    LIMIT_MEMORY,
    LIMIT_PIDS,
    LIMIT_CPUS,
};

static int apply_home(struct policy_builder *builder, const struct setting *setting,
                      const struct source *source, const char *text, struct error *error)
{
    (void)setting, (void)source;
    static const char *const modes[] = {
        [HOME_FRESH] = "fresh", [HOME_KEPT] = "kept", [HOME_REAL] = "real", NULL};
    for (unsigned mode = 0; modes[mode]; mode++) {
        if (!strcasecmp(text, modes[mode])) {
            builder->policy.home_mode = (enum home_mode)mode;
            return 0;
        }
    }
    AUTO_FREE char *advice = suggest_choice(text, modes);
    return error_set(error, EINVAL, "unknown kind of home \"%.200s\"; %s", text, advice);
}

static int apply_path(struct policy_builder *builder, const struct setting *setting,
                      const struct source *source, const char *text, struct error *error)
{
    return builder_write_path(builder, source, setting->detail, text, error);
}

static int apply_unprotect(struct policy_builder *builder, const struct setting *setting,
                           const struct source *source, const char *text, struct error *error)
{
    (void)setting;
    return workspace_unprotect(builder, source, text, error);
}

int settings_set_variable(struct policy_builder *builder, const struct source *source,
                          const char *name, const char *value, struct error *error)
{
    int result = variable_check_name(name, !value, error);
    if (result || (result = builder_count_rule(builder, error)))
        return result;
    char *expanded = NULL;
    if (value)
        expanded = source->is_profile ? profile_expand(builder, value) : xstrdup(value);
    if (value && !expanded)
        return 0;
    struct env_rule *rule = VECTOR_PUSH(&builder->policy.env);
    *rule =
        (struct env_rule){.name = xstrdup(name), .value = expanded, .origin = origin_of(source)};
    if (!source->is_profile)
        warn_of_variable(builder, rule);
    return 0;
}

static int apply_pass(struct policy_builder *builder, const struct setting *setting,
                      const struct source *source, const char *text, struct error *error)
{
    (void)setting;
    return settings_set_variable(builder, source, text, NULL, error);
}

static int apply_env_flag(struct policy_builder *builder, const struct setting *setting,
                          const struct source *source, const char *text, struct error *error)
{
    (void)setting;
    size_t length = strcspn(text, "=");
    AUTO_FREE char *name = xstrndup(text, length);
    return settings_set_variable(builder, source, name, text[length] ? text + length + 1 : NULL,
                                 error);
}

static int apply_destination(struct policy_builder *builder, const struct setting *setting,
                             const struct source *source, const char *text, struct error *error)
{
    bool deny = setting->detail == FILE_DENY;
    const char *start = text + strspn(text, " \t");
    size_t length = strlen(start);
    while (length && isspace((unsigned char)start[length - 1]))
        length--;
    AUTO_FREE char *word = xstrndup(start, length);
    if (deny && (word_means_all(word) || !strcmp(word, "*"))) {
        if (!builder->network_closer)
            builder->network_closer = xstrdup(source->origin);
        return 0;
    }
    size_t index = builder->written.count;
    int result = net_rules_add(builder, source, text, deny, error);
    /* A path with no text gets no second warning. */
    if (!result && warn_of_destination(builder, source->origin, word, deny) &&
        builder->written.count > index)
        free(TAKE_PTR(builder->written.items[index].text));
    return result;
}

static int apply_listen(struct policy_builder *builder, const struct setting *setting,
                        const struct source *source, const char *text, struct error *error)
{
    (void)setting;
    struct listen_rule rule = {0};
    /* JSON writers give 8080.0. */
    AUTO_FREE char *ports = xstrndup(text, strlen(text) - (text_ends_with(text, ".0") ? 2 : 0));
    int result = ports_parse(ports, &rule.first_port, &rule.last_port, error);
    if (result || (result = builder_count_rule(builder, error)))
        return result;
    rule.origin = origin_of(source);
    *VECTOR_PUSH(&builder->policy.listens) = rule;
    return 0;
}

static int apply_limit(struct policy_builder *builder, const struct setting *setting,
                       const struct source *source, const char *text, struct error *error)
{
    (void)source;
    struct limits *limits = &builder->policy.limits;
    switch (setting->detail) {
    case LIMIT_TIMEOUT:
        return quantity_parse_duration(text, &limits->timeout_ms, error);
    case LIMIT_MEMORY:
        return quantity_parse_size(text, &limits->memory_bytes, error);
    case LIMIT_PIDS:
        return quantity_parse_count(text, &limits->pids, error);
    default:
        return quantity_parse_cpus(text, &limits->millicpus, error);
    }
}

static const struct setting settings[] = {
    {"", "home", "--home", false, 0, apply_home},
    {"files", "read", "--read", true, FILE_READ, apply_path},
    {"files", "write", "--write", true, FILE_READ | FILE_WRITE, apply_path},
    {"files", "deny-write", "--deny-write", true, FILE_DENY_WRITE, apply_path},
    {"files", "deny", "--deny", true, FILE_DENY, apply_path},
    {"files", "unprotect", "--unprotect", true, 0, apply_unprotect},
    {"env", "pass", "", true, 0, apply_pass},
    {"env", "", "--env", true, 0, apply_env_flag},
    {"network", "allow", "--net", true, 0, apply_destination},
    {"network", "deny", "--deny-net", true, FILE_DENY, apply_destination},
    {"network", "listen", "--listen", true, 0, apply_listen},
    {"limits", "timeout", "--timeout", false, LIMIT_TIMEOUT, apply_limit},
    {"limits", "memory", "--memory", false, LIMIT_MEMORY, apply_limit},
    {"limits", "pids", "--pids", false, LIMIT_PIDS, apply_limit},
    {"limits", "cpus", "--cpus", false, LIMIT_CPUS, apply_limit},
};

const struct setting *setting_of_key(const char *section, const char *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
        if (!strcmp(settings[i].section, section) && !strcmp(settings[i].key, key))
            return &settings[i];
    return NULL;
}

const struct setting *setting_of_flag(const char *flag)
{
    for (size_t i = 0; *flag && i < ARRAY_SIZE(settings); i++)
        if (!strcmp(settings[i].flag, flag))
            return &settings[i];
    return NULL;
}

int setting_apply(struct policy_builder *builder, const struct setting *setting,
                  const struct source *source, const char *text, struct error *error)
{
    int result = setting->apply(builder, setting, source, text, error);
    /* A variable's value may be a secret, and must not be shown. */
    if (result != -EINVAL || !setting->is_list ||
        (setting->apply == apply_env_flag && strchr(text, '=')))
        return result;
    /* The builder is given up, so trying the items on it does no harm. */
    AUTO(string_list_free)
    string_list items = setting->apply == apply_path
                            ? path_split_list(builder, source->origin, text, false)
                            : joined_list_split(text, LIST_PUNCTUATION LIST_SPACES);
    struct error ignored;
    VECTOR_FOR_EACH (item, &items)
        if (setting->apply(builder, setting, source, *item, &ignored))
            return result;
    return items.count > 1 ? joined_list_refuse(source->origin, &items, error) : result;
}
