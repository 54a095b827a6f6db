#include "policy/warn/values.h"

#include <string.h>

#include "base/text.h"
#include "policy/read/joined_list.h"
#include "policy/variable.h"

/* `words` has a space before and after each word. Case is ignored. */
static bool is_one_of(const char *text, const char *words)
{
    AUTO_FREE char *framed = xasprintf(" %s ", text);
    return !strchr(text, ' ') && strcasestr(words, framed);
}

bool word_means_all(const char *text)
{
    return is_one_of(text, " all any everything true yes on ");
}

bool word_means_none(const char *text)
{
    return is_one_of(text, " none nothing false no off ");
}

static const char *destination_advice(const char *text, bool deny)
{
    if (word_means_none(text))
        return deny ? "remove it, or write []"
                    : "remove it, since the network is closed unless a rule allows it";
    if (word_means_all(text))
        return "name the hosts, or write 0.0.0.0/0 and ::/0 for every address";
    if (is_one_of(text, " local loopback "))
        return "write localhost:PORT for a service on this host";
    if (is_one_of(text,
                  " default internet public external outbound private lan http https tcp udp "))
        return "name the hosts, or write ranges such as 192.0.2.0/24";
    return NULL;
}

/* Any text is a socket's name, so a list of sockets loads as one. */
static bool warn_of_socket_list(struct policy_builder *builder, const char *origin,
                                const char *text, bool deny)
{
    AUTO(string_list_free)
    string_list items = joined_list_split(text, LIST_PUNCTUATION LIST_SPACES);
    VECTOR_FOR_EACH (item, &items) {
        AUTO_FREE char *bare = strchr("/~@", **item) ? TAKE_PTR(*item) : NULL;
        if (bare)
            *item = xasprintf("unix:%s", bare);
        else if (!text_starts_with(*item, "unix:") && !strstr(text, ", "))
            return false;
    }
    if (items.count < 2)
        return false;
    AUTO_FREE char *list = joined_list_format(origin, &items);
    builder_warn(builder, deny ? WARN_ALWAYS : WARN_EXEC,
                 "%s: this is read as one socket, not a list; write %s", origin, list);
    return true;
}

bool warn_of_destination(struct policy_builder *builder, const char *origin, const char *text,
                         bool deny)
{
    if (text_starts_with(text, "unix:"))
        return warn_of_socket_list(builder, origin, text, deny);
    const char *scheme_end = strstr(text, "://");
    const char *start = scheme_end ? scheme_end + strlen("://") : text;
    AUTO_FREE char *host = xstrndup(start, strcspn(start, ":/"));
    /* With a port, "public" or "lan" is more likely a host than a kind of network. */
    const char *advice = destination_advice(word_means_all(host) ? host : text, deny);
    enum warning_level level = deny && !word_means_none(text) ? WARN_ALWAYS : WARN_EXEC;
    if (advice)
        builder_warn(builder, level, "%s: \"%s\" is read as the name of one host; %s", origin, host,
                     advice);
    else if (is_one_of(text, " 0.0.0.0 :: [::] "))
        builder_warn(builder, level, "%s: %s is one address; write %s/0 for every one", origin,
                     text, text);
    return false;
}

void warn_of_request(struct policy_builder *builder, const char *origin,
                     const struct request_rule *request)
{
    if (word_means_all(request->method))
        builder_warn(builder, WARN_EXEC, "%s: %s is read as the name of one method; write \"* %s\"",
                     origin, request->method, request->path);
    if (strstr(request->path, ",/"))
        builder_warn(builder, WARN_EXEC,
                     "%s: %s is read as one path, not a list; write a request for each", origin,
                     request->path);
    if (strstr(request->path, "/{") || strstr(request->path, "/:") || strstr(request->path, "/<"))
        builder_warn(builder, WARN_EXEC,
                     "%s: %s is matched as written; write * for a segment that varies", origin,
                     request->path);
}

static void warn_of_passed(struct policy_builder *builder, const struct env_rule *rule)
{
    const char *origin = rule->origin.text;
    bool is_set = getenv(rule->name) != NULL;
    if (rule->name[0] == '!')
        builder_warn(builder, WARN_ALWAYS,
                     "%s: ! does not exclude a variable; pass only those that the task needs",
                     origin);
    else if (!is_set && (word_means_all(rule->name) || word_means_none(rule->name)))
        builder_warn(builder, WARN_EXEC, "%s: \"%s\" is read as the name of one variable; %s",
                     origin, rule->name,
                     word_means_all(rule->name) ? "name the variables, or write \"*\" for every one"
                                                : "remove it, or write []");
    else if (!is_set && strpbrk(rule->name, ":;|?[{"))
        builder_warn(builder, WARN_EXEC,
                     "%s: \"%s\" is read as one name, in which only * is special; write an item "
                     "for each variable, and a value as NAME=VALUE in --env or under set",
                     origin, rule->name);
}

/* True for the value in --env A=1,B=2, but not in GODEBUG=a=1,b=2 or MAKEFLAGS="-s V=1". */
static bool holds_assignments(const char *value)
{
    AUTO(string_list_free)
    string_list items = joined_list_split(value, LIST_PUNCTUATION LIST_SPACES);
    if (items.count < 2 || value[0] == '-' || strchr(items.items[0], '='))
        return false;
    for (size_t i = 1; i < items.count; i++) {
        size_t length = strspn(items.items[i], VARIABLE_CAPITALS);
        if (!length || items.items[i][length] != '=')
            return false;
    }
    return true;
}

static void warn_of_reference(struct policy_builder *builder, const struct env_rule *rule)
{
    size_t length = 0;
    const char *found = variable_find_reference(rule->value, &length);
    /* A password may hold a $ by chance, and a part of it must not be shown. */
    bool is_whole = length == strlen(rule->value);
    if (!found || (variable_looks_secret(rule->name) && !is_whole))
        return;
    const char *name = found + strspn(found, "${");
    bool is_itself =
        is_whole && strcspn(name, "}") == strlen(rule->name) && text_starts_with(name, rule->name);
    if (is_itself)
        builder_warn(builder, WARN_EXEC, "%s: %s is not expanded; write \"pass: [%s]\" or --env %s",
                     rule->origin.text, found, rule->name, rule->name);
    else
        builder_warn(builder, WARN_EXEC,
                     "%s: %.*s is not expanded, so %s holds it as text; write the value out, or "
                     "let your shell expand it in --env \"%s=...\"",
                     rule->origin.text, (int)length, found, rule->name, rule->name);
}

void warn_of_variable(struct policy_builder *builder, const struct env_rule *rule)
{
    const char *value = rule->value;
    if (!value) {
        warn_of_passed(builder, rule);
        return;
    }
    /* The shell expands these itself each time it uses them. */
    if (is_one_of(rule->name, " PS0 PS1 PS2 PS4 PROMPT PROMPT_COMMAND ENV BASH_ENV ") ||
        text_ends_with(rule->name, "COMMAND") || text_ends_with(rule->name, "_CMD"))
        return;
    warn_of_reference(builder, rule);
    if (!strcmp(value, "~") || text_starts_with(value, "~/") || strstr(value, ":~/"))
        builder_warn(builder, WARN_EXEC,
                     "%s: ~ is not expanded, so %s holds it as text; write the whole path",
                     rule->origin.text, rule->name);
    if (text_starts_with(rule->origin.text, "--") && holds_assignments(value))
        builder_warn(builder, WARN_EXEC,
                     "%s: all that follows the first = is the value of %s; give --env once for "
                     "each variable",
                     rule->origin.text, rule->name);
}
