#include <string.h>

#include "base/text.h"
#include "policy/destination.h"
#include "policy/explain.h"
#include "policy/net_verdict.h"
#include "policy/request/git.h"
#include "policy/request_path.h"

static void explain_fit(const struct policy *policy, const struct destination *to,
                        const struct request_facts *facts, struct explanation *out)
{
    uint16_t port = to->first_port ? to->first_port : PORT_HTTPS;
    if (!net_check_name(policy, to->name, port).name_rule->requests.count)
        return;
    const char *problem = request_path_problem(facts->target, strcspn(facts->target, "?"));
    AUTO_FIT struct request_fit best = {0};
    VECTOR_FOR_EACH (rule, &policy->names)
        if (!problem && !rule->deny && rule->port == port && name_rule_matches(rule, to->name) &&
            request_fit_keep_best(&best, request_fit_rule(rule, facts)))
            out->rule = rule->origin.text;
    out->allowed = best.outcome == FIT_ALLOWED;
    free(out->reason);
    if (!(out->reason = request_fit_describe(&best)))
        out->reason = xstrdup(problem        ? problem
                              : out->allowed ? "it is among the rule's requests"
                                             : "it is not among the rule's requests");
    if (!problem && (best.outcome == FIT_UNLISTED || best.is_unlisted))
        out->remedy = request_fit_remedy(&best, out->rule);
}

/* Writes the request that git would make. */
static void ask_as_git(bool pushes, const char *ref, struct buffer *path, struct buffer *body)
{
    if (text_ends_with(buffer_text(path), "/"))
        buffer_truncate(path, path->length - 1);
    buffer_add_text(path, ref ? "/" : "/info/refs?service=");
    buffer_add_text(path, pushes ? "git-receive-pack" : "git-upload-pack");
    AUTO_FREE char *update = ref ? xasprintf("%040d %040d %.2000s", 0, 1, ref) : NULL;
    if (update)
        buffer_printf(body, "%04zx%s0000", strlen(update) + 4, update);
}

int explain_request(const struct policy *policy, const char *operation, const char *target,
                    const char *detail, struct explanation *out, struct error *error)
{
    bool is_git = strcmp(operation, "request") != 0;
    size_t method_length = is_git ? 0 : strcspn(target, " ");
    const char *url = target + method_length + strspn(target + method_length, " ");
    if (!text_starts_with(url, "https://") && !text_starts_with(url, "http://"))
        return error_set(error, EINVAL, "write \"why %s\"",
                         is_git ? "fetch URL\" or \"why push URL [REF]"
                                : "request 'METHOD URL' [BODY]");
    const char *host = strchr(url, '/') + 2;
    const char *rest = host + strcspn(host, "/?#");
    AUTO_FREE char *site = xstrndup(url, (size_t)(rest - url));
    struct destination to;
    int result = destination_parse(site, &to, error);
    if (result || (result = explain_connection(policy, site, out, error)))
        return result;
    free(out->target);
    out->target = is_git && detail ? xasprintf("%s %s", target, detail) : xstrdup(target);
    if (!out->allowed || to.kind != DESTINATION_NAME)
        return 0;

    AUTO_FREE char *method =
        is_git ? xstrdup(detail ? "POST" : "GET") : xstrndup(target, method_length);
    AUTO_BUFFER struct buffer path = {0};
    AUTO_BUFFER struct buffer body = {0};
    buffer_printf(&path, "%s%.*s", *rest == '/' ? "" : "/", (int)strcspn(rest, "#"), rest);
    if (is_git)
        ask_as_git(!strcmp(operation, "push"), detail, &path, &body);
    else if (detail)
        buffer_add_text(&body, detail);
    const char *type = is_git ? git_content_type(REQUEST_GIT_PUSH) : "application/json";
    explain_fit(policy, &to,
                &(struct request_facts){.method = method,
                                        .target = buffer_text(&path),
                                        .content_type = type,
                                        .body = {buffer_text(&body), body.length, true}},
                out);
    return 0;
}
