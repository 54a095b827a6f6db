/* The input is a body, a URL's query and a push. No entry may allow what it does not list. */
#include <assert.h>
#include <string.h>

#include "policy/request/git.h"
#include "policy/request/git_push.h"
#include "policy/request/graphql.h"

static bool allows(struct request_rule *entry, const struct request_facts *facts)
{
    struct name_rule rule = {.requests = {entry, 1, 1}};
    AUTO_FIT struct request_fit fit = request_fit_rule(&rule, facts);
    assert(fit.outcome != FIT_NEEDS_BODY || !facts->body.is_whole);
    assert((fit.outcome == FIT_REFUSED) == (fit.refusal != NULL));
    return fit.outcome == FIT_ALLOWED;
}

static void check_json(struct request_body body)
{
    struct json_rule name = {"/params/name", {(char *[]){"\"get_*\"", "1"}, 2, 2}};
    struct request_rule entry = {.method = "*", .path = "/**", .json = {&name, 1, 1}};
    struct request_facts facts = {"POST", "/", "application/json", .body = body};
    if (allows(&entry, &facts))
        assert(memmem(body.bytes, body.length, "name", 4) || memchr(body.bytes, '\\', body.length));
}

static void check_graphql(struct request_body body, const char *text)
{
    struct request_rule entry = {.method = "*", .path = "/**", .graphql = GRAPHQL_QUERY};
    AUTO_FREE char *target = xasprintf("/?%s", text);
    allows(&entry, &(struct request_facts){"POST", "/", "application/json", .body = body});
    allows(&entry, &(struct request_facts){"GET", target, .body = {"", 0, true}});
    /* Nothing that ends a document may hide what follows it. */
    AUTO_FREE char *longer = xasprintf("%s\nmutation{a}", text);
    uint32_t found = graphql_scan(text);
    assert(!found || graphql_scan(longer) == (found | GRAPHQL_MUTATION));
}

static void check_push(struct request_body body, const char *encoding)
{
    struct request_rule entry = {REQUEST_GIT_PUSH, "*", "/app",
                                 .refs = {(char *[]){"refs/heads/agent/**"}, 1, 1}};
    struct request_facts facts = {"POST", "/app/git-receive-pack", git_content_type(entry.kind),
                                  encoding, .body = body};
    AUTO(git_push_free) struct git_push push = git_push_read(&body, encoding);
    AUTO_BUFFER struct buffer report = {0};
    git_push_write_refusal(&push, "no", &report);
    if (!allows(&entry, &facts))
        return;
    VECTOR_FOR_EACH (update, &push.updates)
        assert(!update->deletes && !strncmp(update->ref, "refs/heads/agent/", 17) &&
               !strstr(update->ref, ".."));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct request_body body = {(const char *)data, size, true};
    AUTO_FREE char *text = xstrndup(body.bytes, size);
    check_json(body);
    check_graphql(body, text);
    check_push(body, size && data[0] == 0x1f ? "gzip" : NULL);
    body.is_whole = false;
    check_push(body, NULL);
    return 0;
}
