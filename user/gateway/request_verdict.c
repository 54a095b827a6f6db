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

/* Servers that follow CGI take Content_Type for Content-Type, so that counts as a second one. */
static const char *content_field(const struct http_head *head, const char *name, const char *twin)
{
    return http_field_value(head, twin) ? "" : http_field_value(head, name);
}

static struct request_fit fit_rule(const struct request_context *context,
                                   const struct name_rule *rule, const struct http_head *head)
{
    struct request_facts facts = {
        .method = head->method,
        .target = head->target,
        .content_type = content_field(head, "content-type", "content_type"),
        .content_encoding = content_field(head, "content-encoding", "content_encoding"),
        .is_upgrade = head->is_websocket,
        .has_body = head->framing == HTTP_CHUNKED || head->content_length,
        .body = context->body,
    };
    struct request_fit fit = request_fit_rule(rule, &facts);
    for (size_t i = 0; i < head->field_count && fit.outcome == FIT_ALLOWED; i++) {
        if (!is_named(&head->fields[i], method_overrides, ARRAY_SIZE(method_overrides)))
            continue;
        facts.method = head->fields[i].value;
        request_fit_free(&fit);
        fit = request_fit_rule(rule, &facts);
    }
    return fit;
}

static const char *check_target(const struct http_head *head)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (is_named(&head->fields[i], target_overrides, ARRAY_SIZE(target_overrides)))
            return "a header overrides its path or host";
    return request_path_problem(head->target, strcspn(head->target, "?"));
}

static struct http_field *find_placeholder(const struct secret *secret, struct http_head *head)
{
    AUTO_BUFFER struct buffer real = {0};
    for (size_t i = 0; i < head->field_count; i++)
        if (!strcasecmp(head->fields[i].name, secret->header))
            return credential_substitute(secret, head->fields[i].value, &real) ? &head->fields[i]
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

/* What the rules for a host make of a request's credential. */
struct claim {
    struct http_field *field;     /* the one that holds a placeholder, or NULL */
    struct secret *secret;        /* due to this request, or NULL */
    const struct name_rule *rule; /* that gives the secret */
    bool needs_body;              /* to tell whether a secret is due */
};

static void weigh_credential(const struct request_context *context, const struct name_rule *rule,
                             const struct request_fit *fit, struct http_head *head,
                             struct claim *claim)
{
    struct secret *secret =
        rule->credential ? credential_find(context->settings, rule->credential) : NULL;
    if (!secret || claim->secret)
        return;
    struct http_field *found = find_placeholder(secret, head);
    claim->field = found ? found : claim->field;
    if (!found && !secret->is_unasked && fit->kind == REQUEST_HTTP)
        return;
    claim->needs_body |= fit->outcome == FIT_NEEDS_BODY;
    if (fit->outcome == FIT_ALLOWED)
        *claim = (struct claim){claim->field, secret, rule, claim->needs_body};
}

static const char *attach(const struct request_context *context, struct http_head *head,
                          const struct claim *claim, struct buffer *attached)
{
    if (!context->is_tls)
        return "the credential is sent only over TLS";
    if (!strcasecmp(head->method, "TRACE") || !strcasecmp(head->method, "TRACK"))
        return "the server would echo the credential";
    buffer_truncate(attached, 0);
    struct http_field *field = find_placeholder(claim->secret, head);
    if (field) {
        credential_substitute(claim->secret, field->value, attached);
    } else if (!context->is_own_user(context->client)) {
        return "it has no placeholder, and is not known to come from the sandbox's user";
    } else if (head->field_count == HTTP_MAX_FIELDS) {
        return "it has too many headers for the credential to be added";
    } else {
        http_drop_field(head, claim->secret->header);
        field = &head->fields[head->field_count++];
        field->name = claim->secret->header;
        credential_format(claim->secret, attached);
    }
    *field = (struct http_field){field->name, attached->data, HTTP_FIELD_CREDENTIAL};
    return NULL;
}

static void resolve_credential(const struct request_context *context, struct http_head *head,
                               const struct claim *claim, struct buffer *attached,
                               struct request_verdict *verdict)
{
    if (claim->secret)
        verdict->rule = claim->rule->origin.text;
    /* A project's settings often send a token from a variable that the task does not get. */
    if (claim->secret && claim->rule->is_registry)
        http_drop_field(head, claim->secret->header);
    if ((verdict->refusal = find_other_credential(context, head, claim->field)))
        return;
    if (claim->field) /* A placeholder never goes to the server. */
        claim->field->role = HTTP_FIELD_HOP;
    if (claim->secret && !(verdict->refusal = attach(context, head, claim, attached)))
        verdict->secret = claim->secret;
}

static void inspect(const struct request_context *context, struct http_head *head,
                    struct buffer *attached, struct request_verdict *verdict)
{
    if ((verdict->refusal = check_target(head)))
        return;
    struct claim claim = {0};
    VECTOR_FOR_EACH (rule, &context->policy->names) {
        if (!access_rule_applies(rule, context->name, context->port) ||
            (verdict->fit.outcome == FIT_ALLOWED && (!rule->credential || claim.secret)))
            continue;
        struct request_fit fit = fit_rule(context, rule, head);
        weigh_credential(context, rule, &fit, head, &claim);
        if (request_fit_keep_best(&verdict->fit, fit))
            verdict->rule = rule->origin.text;
    }
    if (claim.needs_body && !claim.secret)
        verdict->fit.outcome = FIT_NEEDS_BODY;
    if (verdict->fit.outcome == FIT_UNLISTED) {
        verdict->refusal = "it is not among the rule's requests";
        verdict->is_unlisted = true;
    } else if (verdict->fit.outcome == FIT_REFUSED) {
        verdict->refusal = verdict->fit.refusal;
        verdict->is_unlisted = verdict->fit.is_unlisted;
    } else if (verdict->fit.outcome == FIT_ALLOWED && verdict->has_credential) {
        resolve_credential(context, head, &claim, attached, verdict);
    }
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
