#include "policy/request/fit.h"

#include <string.h>

#include "policy/request/git.h"
#include "policy/request/graphql.h"
#include "policy/request/json.h"
#include "policy/request_path.h"

bool request_fit_refuse(struct request_fit *fit, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    free(fit->refusal);
    fit->refusal = buffer_take(&text);
    fit->outcome = FIT_REFUSED;
    return false;
}

static bool fit_element(const struct request_rule *entry, json_t *element, struct request_fit *fit)
{
    return (!entry->graphql || graphql_fit_object(entry->graphql, element, fit)) &&
           (!entry->json.count || json_body_fit(entry, element, fit));
}

static void fit_body(const struct request_rule *entry, const struct request_facts *facts,
                     struct request_fit *fit)
{
    const char *query = strchrnul(facts->target, '?');
    query += *query == '?';
    fit->outcome = FIT_ALLOWED;
    if (facts->is_upgrade) {
        request_fit_refuse(fit, "a WebSocket's messages cannot be judged");
    } else if (!entry->json.count && !strcmp(facts->method, "GET") && facts->body.is_whole &&
               !facts->body.length) {
        graphql_fit_url(entry->graphql, query, fit);
    } else if (entry->graphql ? *query != '\0' : json_body_is_shadowed(entry, query)) {
        request_fit_refuse(fit, "the server might act on the URL's query instead of the body");
    } else {
        json_auto_t *root = json_body_parse(facts, fit);
        if (root && !json_is_array(root))
            fit_element(entry, root, fit);
        else if (root && !json_array_size(root))
            request_fit_refuse(fit, "the batch is empty");
        for (size_t i = 0; i < json_array_size(root) && fit->outcome == FIT_ALLOWED; i++)
            fit_element(entry, json_array_get(root, i), fit);
    }
}

static struct request_fit fit_entry(const struct request_rule *entry,
                                    const struct request_facts *facts)
{
    struct request_fit fit = {.kind = entry->kind};
    if (entry->kind != REQUEST_HTTP) {
        git_fit(entry, facts, &fit);
    } else if ((!strcmp(entry->method, "*") || !strcmp(entry->method, facts->method)) &&
               request_path_matches(entry->path, facts->target, strcspn(facts->target, "?"))) {
        fit.outcome = FIT_ALLOWED;
        if (entry->graphql || entry->json.count)
            fit_body(entry, facts, &fit);
    }
    bool judges_body = entry->kind != REQUEST_HTTP || entry->graphql || entry->json.count;
    if (judges_body && fit.outcome != FIT_UNLISTED && !fit.operation)
        fit.operation = xstrdup(REQUEST_JUDGED_BODY);
    return fit;
}

bool request_fit_keep_best(struct request_fit *best, struct request_fit candidate)
{
    bool is_better = candidate.outcome > best->outcome ||
                     (candidate.outcome == FIT_REFUSED && best->outcome == FIT_REFUSED &&
                      candidate.closeness > best->closeness);
    request_fit_free(is_better ? best : &candidate);
    if (is_better)
        *best = candidate;
    return is_better;
}

struct request_fit request_fit_rule(const struct name_rule *rule, const struct request_facts *facts)
{
    struct request_fit best = {0};
    for (size_t i = 0; i < rule->requests.count && best.outcome != FIT_ALLOWED; i++)
        request_fit_keep_best(&best, fit_entry(&rule->requests.items[i], facts));
    bool is_download = (!strcmp(facts->method, "GET") || !strcmp(facts->method, "HEAD")) &&
                       !facts->is_upgrade && !facts->has_body;
    if (rule->is_registry && !is_download) {
        request_fit_refuse(&best, "a registry is open only for downloads");
        best.is_unlisted = best.is_registry = true;
    }
    return best;
}

char *request_fit_describe(const struct request_fit *fit)
{
    if (fit->operation && fit->refusal)
        return xasprintf("%s: %s", fit->operation, fit->refusal);
    return xstrdup_or_null(fit->refusal ? fit->refusal : fit->operation);
}

char *request_fit_remedy(const struct request_fit *fit, const char *rule)
{
    return fit->is_registry ? xstrdup("add it to requests in a policy's own rule for this host")
                            : xasprintf("add it to %s at %s",
                                        fit->kind == REQUEST_HTTP ? "requests" : "git", rule);
}

void request_fit_free(struct request_fit *fit)
{
    free(fit->operation);
    free(fit->refusal);
    *fit = (struct request_fit){0};
}
