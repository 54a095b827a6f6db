#include "policy/read/inspection.h"

#include <ctype.h>
#include <string.h>

#include "base/suggest.h"
#include "policy/quantity.h"
#include "policy/read/net_rules.h"
#include "policy/read/operations.h"
#include "policy/read/path_syntax.h"
#include "policy/variable.h"
#include "policy/warn/values.h"

enum {
    MAX_CREDENTIALS = 256,
};

static int read_use(const struct reader *reader, const struct node *name, struct name_rule *rule)
{
    int result = node_expect_text(name, "credential", reader->error);
    if (result)
        return result;
    if (!rule->requests.count)
        return node_error(name, reader->error,
                          "a credential needs requests; list the operations that may use it, as in "
                          "requests: [\"POST /v1/messages\"]");
    if (rule->plain_http)
        return node_error(name, reader->error,
                          "a credential is sent only over TLS; write the host without http://");
    AUTO_SOURCE struct source from = source_of_node(reader, name);
    rule->credential = xstrdup(name->text);
    *VECTOR_PUSH(&reader->builder->credential_uses) =
        (struct credential_use){rule->credential, TAKE_PTR(from.place)};
    return 0;
}

int inspection_read_rule(const struct reader *reader, const struct node *map)
{
    static const char *const keys[] = {"host", "requests", "git", "credential", NULL};
    const struct node *host = node_get(map, "host");
    int result = node_expect_map(map, "a host's rule", keys, reader->error);
    if (!result && !host)
        return node_error(map, reader->error, "the rule has no host; add \"host: NAME\"");
    if (result || (result = node_expect_text(host, "host", reader->error)))
        return result;

    struct policy *policy = &reader->builder->policy;
    size_t index = policy->names.count;
    AUTO_SOURCE struct source from = source_of_node(reader, map);
    if ((result = net_rules_add(reader->builder, &from, host->text, false, reader->error)))
        return node_blame(host, result, reader->error);
    warn_of_destination(reader->builder, from.origin, host->text, false);
    const struct node *requests = node_get(map, "requests");
    const struct node *git = node_get(map, "git");
    const struct node *credential = node_get(map, "credential");
    if ((requests || git || credential) && reader->builder->request->host)
        return node_error(map, reader->error,
                          "a host scope cannot make its tasks trust the gateway, so it cannot "
                          "inspect requests; allow the name alone, and give this rule to a "
                          "\"bpfsbx exec\" inside the scope");
    if ((requests || git || credential) && policy->names.count == index)
        return node_error(host, reader->error,
                          "only a name can be inspected, not an address, localhost or a socket; "
                          "give the host's name");
    if (requests)
        result = operations_read_requests(reader, requests, &policy->names.items[index]);
    if (git && !result)
        result = operations_read_git(reader, git, &policy->names.items[index]);
    if (credential && !result)
        result = read_use(reader, credential, &policy->names.items[index]);
    return result;
}

static int read_variable(const struct reader *reader, const struct node *node,
                         struct credential *credential)
{
    int result = variable_check_name(node->text, false, reader->error);
    if (result)
        return node_blame(node, result, reader->error);
    VECTOR_FOR_EACH (other, &reader->builder->policy.credentials)
        if (other->variable && !strcmp(other->variable, node->text))
            return node_error(node, reader->error,
                              "the credential at %s has this variable; use that one, or another "
                              "variable",
                              other->origin.text);
    credential->variable = xstrdup(node->text);
    return 0;
}

static int read_header(const struct reader *reader, const struct node *node,
                       struct credential *credential)
{
    static const char *const framing[] = {
        "host",    "content-length", "transfer-encoding", "connection", "upgrade", "te",
        "trailer", "expect",
    };
    credential->header = xstrdup(node ? node->text : "authorization");
    if (!node)
        return 0;
    for (char *at = credential->header; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
            return node_error(node, reader->error,
                              "this is not a header's name; write only the name, as in x-api-key");
        *at = (char)tolower((unsigned char)*at);
    }
    for (size_t i = 0; i < ARRAY_SIZE(framing); i++)
        if (!strcmp(credential->header, framing[i]))
            return node_error(node, reader->error,
                              "%s cannot carry a credential; use a header such as authorization",
                              framing[i]);
    return 0;
}

static int read_format(const struct reader *reader, const struct node *node, bool has_header,
                       struct credential *credential)
{
    if (!node) {
        credential->format = xstrdup(has_header ? "{}" : "Bearer {}");
        return 0;
    }
    bool is_basic = !strcasecmp(node->text, "basic");
    credential->format = xstrdup(is_basic ? "basic" : node->text);
    const char *slot = strstr(node->text, "{}");
    bool is_valid = is_basic || (slot && !strstr(slot + 1, "{}"));
    for (const char *at = node->text; *at; at++)
        is_valid = is_valid && isprint((unsigned char)*at);
    if (!is_valid)
        return node_error(
            node, reader->error,
            "a format is one line of ASCII with {} once; write \"Bearer {}\" or basic");
    return 0;
}

static int read_file(const struct reader *reader, const struct node *node)
{
    struct policy_builder *builder = reader->builder;
    if (strchr(node->text, '*'))
        return node_error(node, reader->error, "this is a pattern; name the credential's one file");
    AUTO_SOURCE struct source from = source_of_node(reader, node);
    int result = path_add_rule(builder, &from, FILE_DENY, node->text, reader->error);
    if (result)
        return node_blame(node, result, reader->error);
    struct written_rule *written = &builder->written.items[builder->written.count - 1];
    written->rule.is_absolute = true;
    written->is_credential = true;
    written->credential = builder->policy.credentials.count - 1;
    return 0;
}

static int read_command(const struct reader *reader, const struct node *map,
                        struct credential *credential)
{
    const struct node *command = node_get(map, "command");
    const struct node *refresh = node_get(map, "refresh");
    if (!command)
        return refresh ? node_error(refresh, reader->error,
                                    "refresh runs a command again; add \"command\", or remove it")
                       : 0;
    if (node_get(map, "file"))
        return node_error(command, reader->error,
                          "a secret has one source; keep either command or file");
    if (!node_item_count(command) || (command->text && strchr(command->text, ' ')))
        return node_error(command, reader->error,
                          "no shell reads a command; list its words, as in [gh, auth, token]");
    for (size_t i = 0; i < node_item_count(command); i++) {
        const struct node *word = node_item(command, i);
        int result = node_expect_text(word, "a word of the command", reader->error);
        if (result)
            return result;
        const char *home = reader->builder->policy.real_home;
        *VECTOR_PUSH(&credential->command) = home && !strncmp(word->text, "~/", 2)
                                                 ? xasprintf("%s%s", home, word->text + 1)
                                                 : xstrdup(word->text);
    }
    int result =
        refresh ? quantity_parse_duration(refresh->text, &credential->refresh_ms, reader->error)
                : 0;
    return result ? node_blame(refresh, result, reader->error) : 0;
}

static const struct credential *find_credential(const struct policy *policy, const char *name)
{
    VECTOR_FOR_EACH (credential, &policy->credentials)
        if (!strcmp(credential->name, name))
            return credential;
    return NULL;
}

static int check_credential(const struct reader *reader, const struct node *name)
{
    static const char *const keys[] = {"env",     "header",  "format", "file",
                                       "command", "refresh", NULL};
    const struct node *map = node_value_of(name);
    int result = node_expect_text(name, "a credential's name", reader->error);
    if (result || (result = node_expect_map(map, "a credential", keys, reader->error)))
        return result;
    NODE_FOR_EACH_KEY (key, map)
        if (strcmp(key->text, "command") != 0 &&
            (result = node_expect_text(node_value_of(key), key->text, reader->error)))
            return result;
    const struct credential *other = find_credential(&reader->builder->policy, name->text);
    if (other)
        return node_error(name, reader->error,
                          "this credential is already defined at %s; give one another name",
                          other->origin.text);
    if (reader->builder->policy.credentials.count == MAX_CREDENTIALS)
        return node_error(name, reader->error, "more than %d credentials; keep those in use",
                          MAX_CREDENTIALS);
    return 0;
}

static int read_credential(const struct reader *reader, const struct node *name)
{
    int result = check_credential(reader, name);
    if (result)
        return result;
    const struct node *map = node_value_of(name);
    const struct node *variable = node_get(map, "env");
    const struct node *header = node_get(map, "header");
    const struct node *file = node_get(map, "file");
    if (!variable && !node_get(map, "command"))
        return node_error(name, reader->error,
                          "the credential has no variable for its placeholder; add \"env: NAME\"");

    AUTO_SOURCE struct source from = source_of_node(reader, name);
    struct credential *credential = VECTOR_PUSH(&reader->builder->policy.credentials);
    credential->name = xstrdup(name->text);
    credential->origin = origin_of(&from);
    if ((variable && (result = read_variable(reader, variable, credential))) ||
        (result = read_command(reader, map, credential)) ||
        (result = read_header(reader, header, credential)) ||
        (result = read_format(reader, node_get(map, "format"), header != NULL, credential)))
        return result;
    return file ? read_file(reader, file) : 0;
}

int inspection_read_credentials(const struct reader *reader, const struct node *map)
{
    int result = node_expect_map(map, "credentials", NULL, reader->error);
    if (result || !map)
        return result;
    NODE_FOR_EACH_KEY (name, map)
        if ((result = read_credential(reader, name)))
            return result;
    return 0;
}

int inspection_check_uses(const struct policy_builder *builder, struct error *error)
{
    const struct policy *policy = &builder->policy;
    VECTOR_FOR_EACH (use, &builder->credential_uses) {
        if (find_credential(policy, use->name))
            continue;
        const char *names[MAX_CREDENTIALS + 1] = {0};
        for (size_t i = 0; i < policy->credentials.count; i++)
            names[i] = policy->credentials.items[i].name;
        AUTO_FREE char *advice =
            names[0] ? suggest_choice(use->name, names) : xstrdup("define it under credentials");
        return error_set(error, EINVAL, "%s: there is no credential \"%.200s\"; %s", use->place,
                         use->name, advice);
    }
    return 0;
}
