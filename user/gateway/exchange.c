#include "gateway/exchange.h"

#include <string.h>

#include "gateway/access.h"
#include "gateway/dial.h"
#include "gateway/http2/downstream.h"
#include "gateway/http2/upstream.h"
#include "gateway/http_write.h"
#include "gateway/judge.h"
#include "gateway/tls.h"
#include "gateway/transfer.h"

enum {
    MAX_REPLAYS = 3,
};

void exchange_report(struct connection *connection, struct decision decision)
{
    const struct exchange *exchange = connection->exchange;
    AUTO_FREE char *unparsed = exchange->target ? NULL : connection_target(connection);
    decision.op = OP_HTTP;
    decision.target = unparsed ? unparsed : exchange->target;
    decision.rule = exchange->rule;
    /* Without it, `learn` would take a failed request for one that needs no rule for its body. */
    decision.reason = decision.reason ? decision.reason : exchange->operation;
    connection_report_any(connection, decision);
}

enum step exchange_answer(struct connection *connection, unsigned status, const char *message)
{
    struct exchange *exchange = connection->exchange;
    exchange->closes |= exchange->request.state != BODY_DONE || exchange->is_http10;
    queue_free(&exchange->head);
    if (exchange->is_grpc)
        http_write_grpc_refusal(&connection->client.out, status, message, exchange->closes);
    else
        http_write_refusal(&connection->client.out, status, message, !exchange->asks_head_only,
                           exchange->closes);
    return exchange->closes ? connection_finish(connection) : exchange_await_next(connection);
}

enum step exchange_fail(struct connection *connection, unsigned status, const char *cause)
{
    if (status < 500)
        exchange_report(connection, (struct decision){.verdict = VERDICT_DENY, .reason = cause});
    else
        exchange_report(connection, (struct decision){.error = cause});
    stream_abort(&connection->server);
    connection->exchange->closes = true;
    if (!connection->exchange->has_response)
        return exchange_answer(connection, status, cause);
    /* When a body ends at the close, only a reset tells the client that it was cut short. */
    return connection->exchange->response.state == BODY_UNTIL_CLOSE ? STEP_ABORT
                                                                    : connection_finish(connection);
}

enum tls_offer exchange_offer(const struct connection *connection)
{
    if (connection->exchange->asks_websocket || connection->exchange->is_http10)
        return TLS_ONLY_HTTP1;
    return connection->client.is_pipe ? TLS_HTTP2_FIRST : TLS_HTTP1_FIRST;
}

static enum step on_dialed(struct connection *connection, const struct dial_failure *failure)
{
    struct exchange *exchange = connection->exchange;
    if (failure)
        return exchange_answer(connection, failure->status, failure->message);
    if (tls_chose_http2(connection->server.tls))
        http2_upstream_adopt(connection);
    if (connection->server.is_pipe && exchange->request.state == BODY_DONE &&
        queue_length(&exchange->head) <= QUEUE_BLOCK_SIZE)
        buffer_add(&exchange->replay, queue_front(&exchange->head), queue_length(&exchange->head));
    exchange->drops_server |= connection->server.is_pipe;
    queue_move(&connection->server.out, &exchange->head);
    return transfer_start(connection);
}

/* Closes an idle server that has sent anything, which would be read as the next response. */
static void drop_stale_server(struct stream *server)
{
    if (stream_is_open(server) && (stream_receive(server) || queue_length(&server->in)))
        stream_close(server);
}

enum step exchange_forward(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    idle_server_remove(&exchange->idle);
    drop_stale_server(&connection->server);
    exchange->reuses_server = stream_is_open(&connection->server);
    if (exchange->reuses_server ||
        (connection->is_secure && exchange_offer(connection) != TLS_ONLY_HTTP1 &&
         http2_upstream_attach(connection)))
        return on_dialed(connection, NULL);
    return dial_start(connection, connection->is_secure, on_dialed);
}

bool exchange_replay(struct connection *connection, enum step *step)
{
    struct exchange *exchange = connection->exchange;
    if (!exchange->replay.length || exchange->has_response || exchange->replays++ == MAX_REPLAYS)
        return false;
    stream_close(&connection->server);
    queue_add(&exchange->head, exchange->replay.data, exchange->replay.length);
    buffer_free(&exchange->replay);
    *step = exchange_forward(connection);
    return true;
}

static enum step await_request(struct connection *connection)
{
    struct stream *client = &connection->client;
    struct exchange *exchange = connection->exchange;
    drop_stale_server(&connection->server);
    bool moved = stream_send(client);
    if (stream_is_backed_up(client))
        return connection->is_overdue ? STEP_ABORT : step_after(moved);
    moved |= stream_receive(client);
    while (queue_length(&client->in) >= 2 && !memcmp(queue_front(&client->in), "\r\n", 2)) {
        queue_drop(&client->in, 2);
        exchange->scanned = 0;
    }

    size_t length = queue_length(&client->in);
    size_t size = http_head_size(queue_front(&client->in), length, &exchange->scanned);
    if (size) {
        buffer_add(&exchange->text, queue_front(&client->in), size);
        queue_drop(&client->in, size);
        return judge_request(connection);
    }
    if (length >= HTTP_MAX_HEAD_SIZE)
        return exchange_fail(connection, 431, "the request's head is longer than 64 KiB");
    if (length)
        connection_note_begun(connection);
    if (length && connection->is_overdue)
        return exchange_fail(connection, 408, "the request's head took more than 10 seconds");
    if (client->is_at_end || connection->is_overdue)
        return connection_finish(connection);
    return step_after(moved);
}

static void forget_request(struct exchange *exchange)
{
    idle_server_remove(&exchange->idle);
    judge_forget(exchange);
    free(exchange->target);
    free(exchange->rule);
    free(exchange->operation);
    queue_free(&exchange->head);
    buffer_free(&exchange->replay);
    buffer_free(&exchange->request_hop_names);
    buffer_free(&exchange->response_hop_names);
    *exchange =
        (struct exchange){.attached = exchange->attached, .is_own_user = exchange->is_own_user};
}

enum step exchange_await_next(struct connection *connection)
{
    forget_request(connection->exchange);
    idle_server_add(&connection->exchange->idle, &connection->server);
    return connection_enter(connection, await_request, LIMIT_KEEP_ALIVE);
}

static enum step fail_handshake(struct connection *connection, const char *cause)
{
    AUTO_FREE char *error =
        xasprintf("TLS with the client, which must trust the sandbox's CA: %s", cause);
    const struct policy *policy = &connection->gateway->rules.policy;
    connection_report(
        connection,
        (struct decision){.rule = access_to(policy, connection->name, connection->port).rule,
                          .error = error});
    return STEP_CLOSE;
}

static enum step await_handshake(struct connection *connection)
{
    const char *cause = "timed out";
    enum progress progress = stream_handshake(&connection->client, &cause);
    if (progress == PROGRESS_WAITING && !connection->is_overdue)
        return STEP_WAIT;
    if (progress != PROGRESS_DONE)
        return fail_handshake(connection, cause);
    connection->is_secure = true;
    return tls_chose_http2(connection->client.tls) ? http2_downstream_start(connection)
                                                   : exchange_await_next(connection);
}

enum step exchange_start(struct connection *connection, bool with_tls)
{
    struct stream *client = &connection->client;
    connection->exchange = xcalloc(1, sizeof(*connection->exchange));
    if (!with_tls)
        return exchange_await_next(connection);
    /*
     * If an HTTP/2 window closes near the end of a large body, some versions of libcurl ask git for
     * more after that end, and git hangs (git/git#1608).
     */
    enum tls_offer offer =
        connection_access(connection, connection->name).has_git ? TLS_HTTP1_FIRST : TLS_HTTP2_FIRST;
    client->tls = tls_new_downstream(connection->gateway->tls, connection->name, client->fd, offer);
    if (!client->tls)
        return fail_handshake(connection, "cannot make a certificate");
    return connection_enter(connection, await_handshake, LIMIT_STEP);
}

void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    forget_request(exchange);
    buffer_free(&exchange->attached);
    free(exchange);
}
