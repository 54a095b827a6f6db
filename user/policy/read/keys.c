#include "policy/read/keys.h"

#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "policy/destination.h"
#include "policy/quantity.h"
#include "policy/read/joined_list.h"
#include "policy/read/net_rules.h"
#include "policy/read/path_syntax.h"
#include "policy/read/profile.h"
#include "policy/read/protection.h"
#include "policy/variable.h"
#include "policy/warn/path_mistakes.h"
#include "policy/warn/values.h"

static int apply_home(struct policy_builder *builder, const struct key_value *value,
                      struct error *error)
{
    static const char *const modes[] = {
        [HOME_FRESH] = "fresh", [HOME_KEPT] = "kept", [HOME_REAL] = "real", NULL};
    for (unsigned mode = 0; modes[mode]; mode++) {
        if (!strcasecmp(value->text, modes[mode])) {
            builder->policy.home_mode = (enum home_mode)mode;
            return 0;
        }
    }
    AUTO_FREE char *advice = suggest_choice(value->text, modes);
    return error_set(error, EINVAL, "unknown kind of home \"%.200s\"; %s", value->text, advice);
}

static int apply_path(struct policy_builder *builder, const struct key_value *value,
                      struct error *error)
{
    return path_add_rule(builder, value->source, value->key->detail, value->text, error);
}

static int apply_unprotect(struct policy_builder *builder, const struct key_value *value,
                           struct error *error)
{
    return protection_lift(builder, value->source, value->text, error);
}

int key_add_variable(struct policy_builder *builder, const struct source *source, const char *name,
                     const char *value, struct error *error)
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

static int apply_pass(struct policy_builder *builder, const struct key_value *value,
                      struct error *error)
{
    return key_add_variable(builder, value->source, value->text, NULL, error);
}

static int apply_env_flag(struct policy_builder *builder, const struct key_value *value,
                          struct error *error)
{
    size_t length = strcspn(value->text, "=");
    AUTO_FREE char *name = xstrndup(value->text, length);
    return key_add_variable(builder, value->source, name,
                            value->text[length] ? value->text + length + 1 : NULL, error);
}

static int apply_destination(struct policy_builder *builder, const struct key_value *value,
                             struct error *error)
{
    bool deny = value->key->detail == FILE_DENY;
    AUTO_FREE char *word = text_trim(value->text, strlen(value->text));
    if (deny && (word_means_all(word) || !strcmp(word, "*"))) {
        if (!builder->deny_all_origin)
            builder->deny_all_origin = xstrdup(value->source->origin);
        return 0;
    }
    size_t index = builder->written.count;
    int result = net_rules_add(builder, value->source, value->text, deny, error);
    /* Dropping the text keeps warn_of_written_paths from warning of the same list again. */
    if (!result && warn_of_destination(builder, value->source->origin, word, deny) &&
        builder->written.count > index)
        free(TAKE_PTR(builder->written.items[index].text));
    return result;
}

static int apply_listen(struct policy_builder *builder, const struct key_value *value,
                        struct error *error)
{
    struct listen_rule rule = {0};
    /* JSON writers give 8080.0. */
    AUTO_FREE char *ports =
        xstrndup(value->text, strlen(value->text) - (text_ends_with(value->text, ".0") ? 2 : 0));
    int result = ports_parse(ports, &rule.first_port, &rule.last_port, error);
    if (result || (result = builder_count_rule(builder, error)))
        return result;
    rule.origin = origin_of(value->source);
    *VECTOR_PUSH(&builder->policy.listens) = rule;
    return 0;
}

static int apply_unlisted(struct policy_builder *builder, const struct key_value *value,
                          struct error *error)
{
    bool asks = !strcasecmp(value->text, "ask");
    if (!asks && strcasecmp(value->text, "deny") != 0) {
        AUTO_FREE char *advice = suggest_choice(value->text, (const char *[]){"ask", "deny", NULL});
        return error_set(error, EINVAL, "unlisted cannot be \"%.200s\"; %s", value->text, advice);
    }
    if (asks && builder->request->host)
        return error_set(error, EINVAL,
                         "a host scope has no one to ask; write \"unlisted: deny\", or give --ask "
                         "to a \"bpfsbx exec\" inside the scope");
    free(builder->policy.ask.text);
    builder->policy.ask = asks ? origin_of(value->source) : (struct origin){0};
    return 0;
}

static int apply_registries(struct policy_builder *builder, const struct key_value *value,
                            struct error *error)
{
    bool allows = !strcasecmp(value->text, "true");
    if (!allows && strcasecmp(value->text, "false") != 0)
        return error_set(error, EINVAL, "registries is \"%.200s\"; write true or false",
                         value->text);
    if (allows && builder->request->host)
        return error_set(error, EINVAL,
                         "a host scope has no caller whose settings name registries; give "
                         "--registries to a \"bpfsbx exec\" inside the scope");
    free(builder->policy.allows_registries.text);
    builder->policy.allows_registries = allows ? origin_of(value->source) : (struct origin){0};
    return 0;
}

static int apply_timeout(struct policy_builder *builder, const struct key_value *value,
                         struct error *error)
{
    return quantity_parse_duration(value->text, &builder->policy.limits.timeout_ms, error);
}

static int apply_memory(struct policy_builder *builder, const struct key_value *value,
                        struct error *error)
{
    return quantity_parse_size(value->text, &builder->policy.limits.memory_bytes, error);
}

static int apply_pids(struct policy_builder *builder, const struct key_value *value,
                      struct error *error)
{
    return quantity_parse_count(value->text, &builder->policy.limits.pids, error);
}

static int apply_cpus(struct policy_builder *builder, const struct key_value *value,
                      struct error *error)
{
    return quantity_parse_cpus(value->text, &builder->policy.limits.millicpus, error);
}

static int apply_snapshot(struct policy_builder *builder, const struct key_value *value,
                          struct error *error)
{
    builder->policy.takes_snapshot = !strcasecmp(value->text, "true");
    if (!builder->policy.takes_snapshot && strcasecmp(value->text, "false") != 0)
        return error_set(error, EINVAL, "snapshot is \"%.200s\"; write true or false", value->text);
    return 0;
}

const struct policy_section policy_sections[] = {
    {"home", .is_exec_only = true},
    {"files", .is_exec_only = false},
    {"env", .is_exec_only = true},
    {"network", .is_exec_only = false},
    /* It has no rows below, since its keys are the user's own names. See inspection.c. */
    {"credentials", .is_exec_only = true},
    {"limits", .is_exec_only = true},
    {"snapshot", .is_exec_only = true},
    {0},
};

/* In the order of --help. */
const struct policy_key policy_keys[] = {
    {"files", "read", "--read", "PATH", "allow reading, listing and executing", apply_path,
     .is_list = true, .detail = FILE_READ, .read = section_read_grant},
    {"files", "write", "--write", "PATH", "allow changing too", apply_path, .is_list = true,
     .detail = FILE_READ | FILE_WRITE, .read = section_read_grant},
    {"files", "deny-write", "--deny-write", "PATH", "take writing away", apply_path,
     .is_list = true, .detail = FILE_DENY_WRITE, .read = section_read_restriction},
    {"files", "deny", "--deny", "PATH", "take everything away", apply_path, .is_list = true,
     .detail = FILE_DENY, .read = section_read_restriction},
    {"files", "unprotect", "--unprotect", "NAME",
     "lift a protection, such as .vscode or .git/config", apply_unprotect, .is_list = true,
     .read = section_read_grant},
    {"network", "allow", "--net", "DEST", "allow NAME[:PORT], ADDRESS[/BITS][:PORTS] or unix:PATH",
     apply_destination, .is_list = true, .read = section_read_destination},
    {"network", "deny", "--deny-net", "DEST", "refuse a destination, whatever allows it",
     apply_destination, .is_list = true, .detail = FILE_DENY},
    {"network", "listen", "--listen", "PORT", "let other machines reach a port", apply_listen,
     .is_list = true},
    {"network", "unlisted", "--ask", NULL, "have a connection to an unlisted name await an answer",
     apply_unlisted, .switch_text = "ask"},
    {"network", "registries", "--registries", NULL, "allow downloads from your package registries",
     apply_registries, .switch_text = "true"},
    {"env", "pass", .apply = apply_pass, .is_list = true},
    {"env", "set", "--env", "NAME[=VALUE]", "pass or set a variable", apply_env_flag,
     .read = section_read_variables},
    {"home", NULL, "--home", "KIND", "fresh (default), kept or real", .apply = apply_home},
    {"limits", "timeout", "--timeout", "TIME", "end the command after, say, 10m",
     .apply = apply_timeout},
    {"limits", "memory", "--memory", "SIZE", "limit memory to, say, 2G", .apply = apply_memory},
    {"limits", "pids", "--pids", "COUNT", "limit processes and threads", .apply = apply_pids},
    {"limits", "cpus", "--cpus", "COUNT", "limit CPU time to, say, 0.5 or 2 CPUs",
     .apply = apply_cpus},
    {"snapshot", NULL, .apply = apply_snapshot},
    {0},
};

const struct policy_key *key_find(const char *section, const char *name)
{
    for (const struct policy_key *key = policy_keys; key->section; key++)
        if (!strcmp(key->section, section) && (!key->name || (name && !strcmp(key->name, name))))
            return key;
    return NULL;
}

const char **key_top_names(void)
{
    const char **names = xcalloc(ARRAY_SIZE(policy_sections) + 3, sizeof(*names));
    const char **next = names;
    *next++ = "version";
    *next++ = "extends";
    for (const struct policy_section *section = policy_sections; section->name; section++)
        *next++ = section->name;
    *next = "$schema";
    return names;
}

const char **key_names(const char *section)
{
    const char **names = xcalloc(ARRAY_SIZE(policy_keys), sizeof(*names));
    size_t count = 0;
    for (const struct policy_key *key = policy_keys; key->section; key++)
        if (!strcmp(key->section, section))
            names[count++] = key->name;
    return names;
}

const struct policy_key *key_of_flag(const char *flag)
{
    for (const struct policy_key *key = policy_keys; key->section; key++)
        if (key->flag && !strcmp(key->flag, flag))
            return key;
    return NULL;
}

int key_apply(struct policy_builder *builder, const struct key_value *value, struct error *error)
{
    const struct policy_key *key = value->key;
    const char *origin = value->source->origin;
    int result = key->apply(builder, value, error);
    /* What follows "=" in --env may be a secret, and must not be shown. */
    bool may_be_list = key->apply == apply_env_flag ? !strchr(value->text, '=') : key->is_list;
    if (result != -EINVAL || !may_be_list)
        return result;
    /* The load has failed already, so trying the items on the builder does no harm. */
    AUTO(string_list_free)
    string_list items = key->apply == apply_path
                            ? path_split_list(builder, origin, value->text, false)
                            : joined_list_split(value->text, LIST_PUNCTUATION LIST_SPACES);
    struct error ignored;
    VECTOR_FOR_EACH (item, &items)
        if (key->apply(builder, &(struct key_value){key, value->source, *item}, &ignored))
            return result;
    return items.count > 1 ? joined_list_refuse(origin, &items, error) : result;
}
