#include "gateway/request_verdict.h"

#include <string.h>

#include "base/host_name.h"
#include "gateway/access.h"
#include "gateway/credential.h"
#include "policy/request_path.h"

/* Web frameworks let these headers replace the request's method, or its path or host. */
static const char *const method_overrides[] = {"x-http-method-override", "x-http-method",
                                               "x-method-override"};
static const char *const target_overrides[] = {"x-original-url", "x-original-uri", "x-rewrite-url",
                                               "x-forwarded-host", "x-host"};

static bool is_named(const struct http_field *field, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count && (*field->name | 0x20) == 'x'; i++) {
        const char *sent = field->name;
        const char *name = names[i];
        for (; *name && (*sent == '_' ? '-' : *sent | 0x20) == *name; name++)
            sent++;
        if (!*name && !*sent)
            return true;
    }
    return false;
}

static bool names_this_host(const struct request_context *context, const char *text, size_t length)
{
    char name[HOST_NAME_SIZE];
    uint16_t port = 0;
    return host_name_split(text, length, name, &port) && !strcmp(name, context->name) &&
           (!port || port == context->port);
}

static bool rule_lists(const struct name_rule *rule, const char *method, const char *target)
{
    VECTOR_FOR_EACH (request, &rule->requests)
        if ((!strcmp(request->method, "*") || !strcmp(request->method, method)) &&
            request_path_matches(request->path, target, strcspn(target, "?")))
            return true;
    return false;
}

static bool rule_allows(const struct name_rule *rule, const struct http_head *head)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (is_named(&head->fields[i], method_overrides, ARRAY_SIZE(method_overrides)) &&
            !rule_lists(rule, head->fields[i].value, head->target))
            return false;
    return rule_lists(rule, head->method, head->target);
}

static const char *check_target(const struct http_head *head)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (is_named(&head->fields[i], target_overrides, ARRAY_SIZE(target_overrides)))
            return "a header overrides its path or host";
    return request_path_problem(head->target, strcspn(head->target, "?"));
}

static struct http_field *find_placeholder(const struct request_context *context,
                                           const struct name_rule *rule, struct http_head *head,
                                           struct buffer *real)
{
    const struct secret *secret =
        rule->credential ? credential_find(context->settings, rule->credential) : NULL;
    buffer_truncate(real, 0);
    for (size_t i = 0; secret && i < head->field_count; i++)
        if (!strcasecmp(head->fields[i].name, secret->header))
            return credential_substitute(secret, head->fields[i].value, real) ? &head->fields[i]
                                                                              : NULL;
    return NULL;
}

static const char *find_other_credential(const struct request_context *context,
                                         const struct http_head *head,
                                         const struct http_field *ours)
{
    for (const struct http_field *field = head->fields; field < head->fields + head->field_count;
         field++)
        if (field != ours && field->role == HTTP_FIELD_OTHER &&
            credential_in_field(context->settings, field))
            return "a header holds a credential that is not the policy's";
    if (credential_in_query(head->target))
        return "the query holds a credential that is not the policy's";
    return NULL;
}

static void resolve_credential(const struct request_context *context, struct http_head *head,
                               struct buffer *attached, struct request_verdict *verdict)
{
    struct http_field *ours = NULL;
    bool is_due = false;
    VECTOR_FOR_EACH (rule, &context->policy->names) {
        struct http_field *found = access_rule_applies(rule, context->name, context->port)
                                       ? find_placeholder(context, rule, head, attached)
                                       : NULL;
        ours = found ? found : ours;
        if ((is_due = found && rule_allows(rule, head))) {
            verdict->rule = rule->origin.text;
            break;
        }
    }
    if ((verdict->refusal = find_other_credential(context, head, ours)) || !ours)
        return;
    if (!is_due) /* a rule with no credential allows this request */
        ours->role = HTTP_FIELD_HOP;
    else if (!context->is_tls)
        verdict->refusal = "the credential is sent only over TLS";
    else if (!strcasecmp(head->method, "TRACE") || !strcasecmp(head->method, "TRACK"))
        verdict->refusal = "the server would echo the credential";
    else
        *ours = (struct http_field){ours->name, attached->data, HTTP_FIELD_CREDENTIAL};
}

static void inspect(const struct request_context *context, struct http_head *head,
                    struct buffer *attached, struct request_verdict *verdict)
{
    if ((verdict->refusal = check_target(head)))
        return;
    VECTOR_FOR_EACH (rule, &context->policy->names) {
        if (!access_rule_applies(rule, context->name, context->port) || !rule_allows(rule, head))
            continue;
        verdict->rule = rule->origin.text;
        if (verdict->has_credential)
            resolve_credential(context, head, attached, verdict);
        return;
    }
    verdict->refusal = "it is not among the rule's requests";
    verdict->is_unlisted = true;
}

struct request_verdict request_check(const struct request_context *context, struct http_head *head,
                                     struct buffer *attached)
{
    struct access access = access_to(context->policy, context->name, context->port);
    struct request_verdict verdict = {.rule = access.rule,
                                      .is_inspected = access.kind == ACCESS_INSPECTED,
                                      .has_credential = access.has_credential};
    if (access.kind == ACCESS_DENIED)
        verdict.refusal = "the name is no longer allowed";
    else if (head->authority && !names_this_host(context, head->authority, head->authority_length))
        verdict.refusal = "its URL has another host than was connected to";
    else if (head->host && !names_this_host(context, head->host, strlen(head->host)))
        verdict = (struct request_verdict){.rule = access.rule,
                                           .refusal = "its Host is another than was connected to",
                                           .other_host = head->host};
    else if (!strcasecmp(head->method, "CONNECT"))
        verdict.refusal = "CONNECT would open a tunnel";
    else if (verdict.is_inspected)
        inspect(context, head, attached, &verdict);
    return verdict;
}
