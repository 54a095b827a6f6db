#include "gateway/judge.h"

#include <string.h>
#include <sys/param.h>

#include "gateway/http_hop.h"
#include "gateway/http_write.h"
#include "gateway/renewal.h"
#include "gateway/request_verdict.h"
#include "policy/request/git_push.h"

enum {
    MAX_LOGGED_METHOD = 32,
    MAX_LOGGED_PATH = 2048,
    MAX_HELD_BYTES = 64 << 20, /* by all connections together */
};

static size_t held_bytes;

static void count_held(struct exchange *exchange)
{
    held_bytes = held_bytes - exchange->held_counted + queue_length(&exchange->held);
    exchange->held_counted = queue_length(&exchange->held);
}

void judge_forget(struct exchange *exchange)
{
    queue_free(&exchange->held);
    count_held(exchange);
    buffer_free(&exchange->text);
    buffer_free(&exchange->git_report);
}

/* Adds what has arrived of the body to `held`. Gives NULL, or what is wrong. */
static const char *read_body(struct connection *connection, bool *moved)
{
    struct exchange *exchange = connection->exchange;
    struct stream *client = &connection->client;
    *moved = stream_send(client);
    *moved |= stream_receive(client);
    size_t before = queue_length(&client->in);
    const char *problem = http_body_decode(&exchange->request, &client->in, &exchange->held);
    *moved |= queue_length(&client->in) != before;
    if (*moved)
        connection_limit(connection, LIMIT_STALLED_CLIENT);
    if (problem || http_body_has_ended(&exchange->request))
        return problem;
    if (client->is_at_end)
        return "the request's body is cut short";
    return connection->is_overdue ? "the request's body stalled for 60 seconds" : NULL;
}

static enum step collect_body(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    bool moved = false;
    const char *problem = read_body(connection, &moved);
    if (problem)
        return exchange_fail(connection, connection->is_overdue ? 408 : 400, problem);
    count_held(exchange);
    /* The rules read from the start each time, so they are asked only as the length doubles. */
    if (http_body_has_ended(&exchange->request) ||
        queue_length(&exchange->held) > MIN(2 * exchange->held_judged, REQUEST_MAX_JUDGED_BYTES))
        return judge_request(connection);
    if (moved && held_bytes > MAX_HELD_BYTES)
        return exchange_fail(connection, 503, "more than 64 MiB of bodies wait to be judged");
    return step_after(moved);
}

static enum step ask_for_body(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    if (exchange->awaits_continue && !exchange->has_continued)
        queue_add_text(&connection->client.out, "HTTP/1.1 100 Continue\r\n\r\n");
    exchange->has_continued = exchange->awaits_continue;
    exchange->held_judged = queue_length(&exchange->held);
    return connection_enter(connection, collect_body, LIMIT_STALLED_CLIENT);
}

static enum step await_secret(struct connection *connection)
{
    const struct secret *secret = connection->exchange->secret;
    if (secret->is_renewing)
        return connection->is_overdue
                   ? exchange_fail(connection, 504, "the credential's command gave no answer")
                   : STEP_WAIT;
    return secret->failure ? exchange_fail(connection, 502, secret->failure)
                           : judge_request(connection);
}

/* git reads the answer only once it has sent its whole pack. */
static enum step discard_pack(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    bool moved = false;
    if (read_body(connection, &moved))
        return STEP_ABORT;
    queue_free(&exchange->held);
    count_held(exchange);
    if (!http_body_has_ended(&exchange->request))
        return step_after(moved);
    http_write_git_report(&connection->client.out, &exchange->git_report, true);
    return connection_finish(connection);
}

static struct request_body body_of(const struct exchange *exchange)
{
    return (struct request_body){queue_front(&exchange->held), queue_length(&exchange->held),
                                 http_body_has_ended(&exchange->request)};
}

/* git shows the text of a 403 only for its first request. Later it shows a status for each ref. */
static bool prepare_git_report(struct exchange *exchange, const struct http_head *head,
                               const char *rule, const char *reason)
{
    struct request_body body = body_of(exchange);
    AUTO(git_push_free)
    struct git_push push = git_push_read(&body, http_field_value(head, "content-encoding"));
    AUTO_FREE char *message = xasprintf("bpfsbx: refused by %s: %s", rule, reason);
    return git_push_write_refusal(&push, message, &exchange->git_report);
}

static char *describe_refusal(const struct request_verdict *verdict)
{
    if (verdict->other_host)
        return xasprintf("%s, %.255s", verdict->refusal, verdict->other_host);
    if (verdict->fit.operation)
        return xasprintf("%s: %s", verdict->fit.operation, verdict->refusal);
    return xstrdup(verdict->refusal);
}

static enum step refuse(struct connection *connection, const struct http_head *head,
                        const struct request_verdict *verdict)
{
    struct exchange *exchange = connection->exchange;
    const char *rule = verdict->rule ? verdict->rule : "default";
    AUTO_FREE char *remedy = verdict->is_unlisted ? request_fit_remedy(&verdict->fit, rule) : NULL;
    AUTO_FREE char *reason = describe_refusal(verdict);
    exchange_report(connection,
                    (struct decision){.verdict = VERDICT_DENY, .reason = reason, .remedy = remedy});
    if (verdict->fit.kind == REQUEST_GIT_PUSH && prepare_git_report(exchange, head, rule, reason))
        return connection_enter(connection, discard_pack, LIMIT_STALLED_CLIENT);
    AUTO_FREE char *message = xasprintf("%s is refused by %s: %s", exchange->target, rule, reason);
    return exchange_answer(connection, 403, message);
}

static enum step allow(struct connection *connection, struct http_head *head)
{
    struct exchange *exchange = connection->exchange;
    head->host = head->host ? head->host : connection->name;
    head->closes |= exchange->drops_server;
    if (exchange->has_continued)
        http_drop_field(head, "expect");
    http_write_request(&exchange->head, head);
    if (head->framing == HTTP_CHUNKED)
        http_body_write_chunk(&exchange->head, queue_front(&exchange->held),
                              queue_length(&exchange->held));
    else
        queue_move(&exchange->head, &exchange->held);
    judge_forget(exchange);
    exchange_report(connection, (struct decision){.verdict = VERDICT_ALLOW});
    return exchange_forward(connection);
}

static char *describe_request(const struct connection *connection, const struct http_head *head)
{
    size_t method = strnlen(head->method, MAX_LOGGED_METHOD);
    size_t name = strlen(connection->name);
    size_t path = MIN(strcspn(head->target, "?"), MAX_LOGGED_PATH);
    char *text = xcalloc(method + name + path + 2, 1);
    char *at = mempcpy(mempcpy(text, head->method, method), " ", 1);
    mempcpy(mempcpy(at, connection->name, name), head->target, path);
    return text;
}

/* A server that ignores such a body would read it as a second request, which nobody checked. */
static bool has_unusual_body(const struct exchange *exchange, const struct http_head *head)
{
    return exchange->request.state != BODY_DONE && strcmp(head->method, "POST") != 0 &&
           strcmp(head->method, "PUT") != 0 && strcmp(head->method, "PATCH") != 0;
}

static void note_request(struct connection *connection, const struct http_head *head)
{
    struct exchange *exchange = connection->exchange;
    const char *expectation = http_field_value(head, "expect");
    exchange->target = describe_request(connection, head);
    exchange->request = http_body_of_request(head);
    exchange->asks_head_only = !strcmp(head->method, "HEAD");
    exchange->asks_websocket = head->is_websocket;
    exchange->is_http10 = head->is_http10;
    exchange->is_grpc =
        connection->client.is_pipe && http_is_grpc_type(http_field_value(head, "content-type"));
    exchange->awaits_continue =
        expectation && !strcasecmp(expectation, "100-continue") && !head->is_http10;
    exchange->closes = head->closes;
    exchange->drops_server = has_unusual_body(exchange, head);
    http_hop_read_names(head, &exchange->request_hop_names);
}

static bool is_own_user(void *context)
{
    const struct connection *connection = context;
    struct exchange *exchange = connection->exchange;
    if (!exchange->is_own_user)
        exchange->is_own_user = admission_is_own_user(connection->gateway, &connection->place);
    return exchange->is_own_user;
}

/* Whether the client's Connection header takes away a field that the body was judged by. */
static bool drops_content_field(const struct exchange *exchange)
{
    const char *names = buffer_text(&exchange->request_hop_names);
    return http_list_has(names, "content-type") || http_list_has(names, "content-encoding");
}

/* Each pass parses the head anew, since the check changes it and a reload may change the rules. */
enum step judge_request(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    AUTO_FREE char *text =
        memcpy(xcalloc(exchange->text.length, 1), exchange->text.data, exchange->text.length);
    struct http_head head;
    const char *problem = http_parse_request(text, exchange->text.length, &head);
    if (problem)
        return exchange_fail(connection, 400, problem);
    if (!exchange->target)
        note_request(connection, &head);

    struct request_context context = {.policy = &connection->gateway->rules.policy,
                                      .settings = &connection->gateway->settings,
                                      .name = connection->name,
                                      .port = connection->port,
                                      .is_tls = connection->is_secure,
                                      .body = body_of(exchange),
                                      .is_own_user = is_own_user,
                                      .client = connection};
    struct request_verdict verdict = request_check(&context, &head, &exchange->attached);
    AUTO_FIT struct request_fit fit = verdict.fit;
    free(exchange->rule);
    exchange->rule = xstrdup_or_null(verdict.rule);
    free(exchange->operation);
    exchange->operation = xstrdup_or_null(fit.operation);
    exchange->has_credential = verdict.has_credential;
    if (!verdict.refusal && fit.operation && drops_content_field(exchange))
        verdict.refusal = "its Connection header would change how the body is read";
    if (verdict.refusal)
        return refuse(connection, &head, &verdict);
    if (fit.outcome == FIT_NEEDS_BODY)
        return ask_for_body(connection);
    /* A request waits for one renewal at most, however short `refresh` is. */
    bool has_waited = exchange->secret == verdict.secret;
    exchange->secret = verdict.secret;
    if (!has_waited && verdict.secret && !renewal_is_fresh(verdict.secret))
        return connection_enter(connection, await_secret, LIMIT_STALLED_CLIENT);
    exchange->renewals = verdict.secret ? verdict.secret->renewals : 0;
    http_hop_drop_named(&head, &exchange->request_hop_names);
    return allow(connection, &head);
}
