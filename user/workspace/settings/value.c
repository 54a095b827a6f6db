/* The decision about one setting, and its record for `check`. */
#include <string.h>

#include "base/text.h"
#include "policy/variable.h"
#include "workspace/settings/carry.h"
#include "workspace/writable.h"

/*
 * False if the colon may start a password that holds a slash, a space or the like: no port follows
 * it, or an "@" comes later and no login has been found yet.
 */
static bool is_host_and_port(const char *start, const char *end, bool follows_login)
{
    const char *bracket = memrchr(start, ']', (size_t)(end - start));
    const char *from = bracket ? bracket : start;
    const char *colon = memchr(from, ':', (size_t)(end - from));
    return !colon || (colon + 1 + strspn(colon + 1, "0123456789") >= end &&
                      (follows_login || !strchr(end, '@')));
}

static bool add_address(struct buffer *out, const char *address)
{
    const char *slashes = strstr(address, "//");
    const char *host =
        slashes && !memchr(address, '@', (size_t)(slashes - address)) ? slashes + 2 : address;
    buffer_add(out, address, (size_t)(host - address));
    const char *path = host + strcspn(host, "/");
    const char *at = memrchr(host, '@', (size_t)(path - host));
    host = at ? at + 1 : host;
    path = host + strcspn(host, "/?#");
    const char *second = strstr(path, "://");
    if (!is_host_and_port(host, path, at != NULL) || strchr(host, '\\') ||
        (second && strchr(second, '@')))
        return false;
    buffer_add(out, host, (size_t)(path - host));
    /* Conda's servers take a token as /t/TOKEN, anywhere in the path. */
    size_t length = strcspn(path, "?#");
    const char *token = memmem(path, length, "/t/", strlen("/t/"));
    if (token) {
        buffer_add(out, path, (size_t)(token - path));
        path = token + strlen("/t/") + strcspn(token + strlen("/t/"), "/?#");
    }
    buffer_add(out, path, strcspn(path, "?#"));
    return true;
}

static bool is_registry(enum carry_kind kind)
{
    return kind == CARRY_REGISTRY || kind == CARRY_REGISTRY_LIST;
}

static const char *separators_of(enum carry_kind kind)
{
    return kind == CARRY_REGISTRY_LIST ? ",|" : " \t\n";
}

char *carry_without_tokens(const char *text, enum carry_kind kind)
{
    AUTO_BUFFER struct buffer out = {0};
    while (*text) {
        AUTO_FREE char *word = xstrndup(text, strcspn(text, separators_of(kind)));
        if (!is_registry(kind) && !strstr(word, "//"))
            buffer_add_text(&out, word);
        else if (!add_address(&out, word))
            return NULL;
        text += strlen(word);
        if (*text)
            buffer_add_char(&out, *text++);
    }
    return buffer_take(&out);
}

/* A name can hold an address too, as git's url.ADDRESS.insteadOf does. */
static struct user_setting *record(const struct carrier *carrier, const char *name)
{
    char *shown = carry_without_tokens(name, CARRY_PLAIN);
    struct user_setting *setting = VECTOR_PUSH(&carrier->builder->policy.settings);
    *setting = (struct user_setting){
        .tool = carrier->tool,
        .source = xstrdup(carrier->source),
        .name = shown ? shown : xasprintf("%.*s...", (int)strcspn(name, "/"), name),
    };
    return setting;
}

struct raw_setting *carry_note_raw(const struct carrier *carrier, const char *name,
                                   const char *value)
{
    if (!carrier->builder->policy.allows_registries.text)
        return NULL;
    struct raw_setting *raw = VECTOR_PUSH(&carrier->builder->raw_settings);
    *raw = (struct raw_setting){carrier->tool, xstrdup(carrier->source), xstrdup(name),
                                xstrdup(value), false};
    return raw;
}

void carry_leave(const struct carrier *carrier, const char *name, const char *reason)
{
    record(carrier, name)->reason = reason;
}

const char *carry_keep(const struct carrier *carrier, const char *name, const char *value)
{
    return record(carrier, name)->value = xstrdup(value);
}

static void add_registries(const struct carrier *carrier, const char *value, enum carry_kind kind)
{
    AUTO_FREE char *words = xstrdup(value);
    for (char *rest = words; rest;) {
        /* Cargo writes sparse+ before an address, and uv NAME=. */
        const char *word = strsep(&rest, separators_of(kind));
        const char *secure = strstr(word, "https://");
        const char *address = secure ? secure : strstr(word, "http://");
        if (address)
            *VECTOR_PUSH(&carrier->builder->policy.registries) =
                (struct registry){carrier->tool, xstrdup(address)};
    }
}

/* Such as ${NPM_TOKEN}, where the policy gives the task that variable or a placeholder in it. */
static bool names_given_variable(const struct policy_builder *builder, const char *value)
{
    if (!text_starts_with(value, "${") || !text_ends_with(value, "}"))
        return false;
    AUTO_FREE char *name = xstrndup(value + 2, strlen(value) - 3);
    return carry_task_gets_variable(builder, name);
}

/* The variable of "${NAME}", Yarn's "${NAME:-DEFAULT}" or Maven's "${env.NAME}". */
static char *referenced_name(const struct carrier *carrier, const char *reference)
{
    const char *name = reference + strlen("${");
    if (!strcmp(carrier->tool, "maven")) {
        if (!text_starts_with(name, "env."))
            return xstrdup("");
        name += strlen("env.");
    }
    return xstrndup(name, strcspn(name, ":-?}"));
}

/*
 * Expands a variable that starts an address and holds one. Further on it could be a token, and in
 * a file that a task can change it could be any secret of the caller's.
 */
static char *expand_address(const struct carrier *carrier, const char *value)
{
    struct policy_builder *builder = carrier->builder;
    const char *end = strchr(value, '}');
    if (!text_starts_with(value, "${") || !end || carrier->source[0] != '/')
        return xstrdup(value);
    AUTO_FREE char *name = referenced_name(carrier, value);
    AUTO_RESOLVED struct resolved file = resolver_follow(&builder->resolver, carrier->source);
    const char *address = builder_getenv(builder, name);
    if (!address || carry_task_gets_variable(builder, name) || writable_reaches(builder, &file) ||
        strpbrk(address, " \t\r\n\"'<&") ||
        (!text_starts_with(address, "https://") && !text_starts_with(address, "http://")))
        return xstrdup(value);
    return xasprintf("%s%s", address, end + 1);
}

/* Whether the tool would expand the address differently in the sandbox. */
static bool needs_missing_variable(const struct carrier *carrier, const char *address)
{
    for (; (address = strstr(address, "${")); address++) {
        AUTO_FREE char *name = referenced_name(carrier, address);
        bool uses_default = address[strcspn(address, "-}")] == '-' && *name && !getenv(name);
        if (!uses_default && !carry_task_gets_variable(carrier->builder, name))
            return true;
    }
    return false;
}

/* "-c NAME=VALUE" sets any setting, and push's "-o NAME=VALUE" sends any value to the server. */
static bool alias_may_hold_secret(const char *alias)
{
    AUTO_BUFFER struct buffer unquoted = {0};
    buffer_add_char(&unquoted, ' ');
    for (; *alias; alias++)
        if (!strchr("'\"\\", *alias))
            buffer_add(&unquoted, strchr("\t\n", *alias) ? " " : alias, 1);
    const char *words = buffer_text(&unquoted);
    if (text_starts_with(words + strspn(words, " "), "-c") || strstr(words, "--config"))
        return true;
    bool has_push_option =
        strstr(words, "--push-option") || (strstr(words, " push ") && strstr(words, " -o"));
    return strchr(words, '=') &&
           (strstr(words, " -c ") || has_push_option || variable_looks_secret(words));
}

static const char *reason_against(enum carry_kind kind, const char *name, const char *value)
{
    if (kind == CARRY_SECRET || (kind == CARRY_UNKNOWN && variable_looks_secret(name)))
        return "it may be a secret";
    if (kind == CARRY_PROGRAM || (kind == CARRY_ALIAS && value[strspn(value, " \t")] == '!'))
        return "it runs a program";
    if (kind == CARRY_NEEDS_KEY)
        return "it needs your keys";
    if (kind == CARRY_UNKNOWN || (kind == CARRY_ALIAS && alias_may_hold_secret(value)))
        return "it is not known to be harmless";
    return NULL;
}

const char *carry_value(const struct carrier *carrier, const char *name, const char *value)
{
    enum carry_kind kind = carry_kind_of(carrier->tool, name);
    /* A stray line of a pasted key reads as a name with no value, and must not be shown. */
    if (kind >= CARRY_SECRET && !value[strspn(value, "=")])
        return NULL;
    if (kind == CARRY_SECRET && names_given_variable(carrier->builder, value))
        kind = CARRY_PLAIN;
    /* A format's filter writes the name unchanged, so one that holds a credential stays behind. */
    AUTO_FREE char *clean_name = carry_without_tokens(name, CARRY_PLAIN);
    if (!clean_name || strcmp(clean_name, name) != 0)
        kind = CARRY_SECRET;
    const char *reason = reason_against(kind, name, value);
    AUTO_FREE char *expanded = is_registry(kind) ? expand_address(carrier, value) : xstrdup(value);
    struct raw_setting *raw = carry_note_raw(carrier, name, expanded);
    AUTO_FREE char *clean = reason ? NULL : carry_without_tokens(expanded, kind);
    if (clean && is_registry(kind) && needs_missing_variable(carrier, clean))
        reason = "it uses a variable that the task does not get";
    if (!reason)
        reason = clean ? carrier->obstacle : "its address cannot be told from its password";
    if (reason) {
        carry_leave(carrier, name, reason);
        const struct policy *policy = &carrier->builder->policy;
        if (is_registry(kind))
            builder_warn(carrier->builder, WARN_EXEC,
                         "%s: %s stays behind, so another registry may be used: %s",
                         carrier->source, policy->settings.items[policy->settings.count - 1].name,
                         reason);
        return NULL;
    }
    if (is_registry(kind))
        add_registries(carrier, clean, kind);
    if (raw)
        raw->is_registry = is_registry(kind);
    struct user_setting *setting = record(carrier, name);
    setting->reason = strcmp(clean, expanded) != 0 ? "without its credentials" : NULL;
    return setting->value = TAKE_PTR(clean);
}
