#include "gateway/transfer.h"

#include <nghttp2/nghttp2.h>
#include <string.h>

#include "gateway/credential.h"
#include "gateway/exchange.h"
#include "gateway/http_hop.h"
#include "gateway/http_write.h"
#include "gateway/pipe.h"
#include "gateway/renewal.h"

static bool copy_bytes(struct stream *from, struct stream *to)
{
    bool moved = stream_send(to);
    if (queue_length(&to->out))
        return moved;
    moved |= stream_receive(from) || queue_length(&from->in);
    queue_move(&to->out, &from->in);
    moved |= stream_send(to);
    return (from->is_at_end && !from->read_failed && stream_shut(to)) || moved;
}

/* The phase after a WebSocket upgrade, which copies bytes both ways. */
static enum step tunnel(struct connection *connection)
{
    struct stream *client = &connection->client;
    struct stream *server = &connection->server;
    bool moved = copy_bytes(client, server);
    moved |= copy_bytes(server, client);
    if (server->read_failed || (server->write_failed && server->is_at_end))
        return connection_finish(connection);
    if (client->read_failed || client->write_failed)
        return STEP_ABORT;
    return client->is_shut && server->is_shut ? STEP_CLOSE : step_after(moved);
}

static const char *check_trailers(void *context, struct http_head *trailers)
{
    const struct connection *connection = context;
    for (size_t i = 0; connection->exchange->has_credential && i < trailers->field_count; i++)
        if (credential_in_field(&connection->gateway->settings, &trailers->fields[i]))
            return "a trailer holds a credential that is not the policy's";
    http_hop_drop_named(trailers, &connection->exchange->request_hop_names);
    return NULL;
}

static void hide_secrets(const struct connection *connection, struct http_head *head)
{
    const struct settings *settings = &connection->gateway->settings;
    const char *sent = buffer_text(&connection->exchange->attached);
    if (head->reason)
        credential_mask(settings, sent, head->reason);
    for (struct http_field *field = head->fields; field < head->fields + head->field_count;
         field++) {
        /*
         * A session cookie would give the task the secret's access, and a request that sent it back
         * would be refused.
         */
        if (!strcasecmp(field->name, "set-cookie"))
            field->role = HTTP_FIELD_HOP;
        credential_mask(settings, sent, field->name);
        credential_mask(settings, sent, field->value);
    }
}

/* For a response's head and for its trailers. */
static const char *filter_response(void *context, struct http_head *head)
{
    const struct connection *connection = context;
    http_hop_drop_named(head, &connection->exchange->response_hop_names);
    if (connection->exchange->has_credential)
        hide_secrets(connection, head);
    return NULL;
}

static const char *send_request(struct connection *connection, bool *moved)
{
    struct exchange *exchange = connection->exchange;
    struct stream *client = &connection->client;
    struct stream *server = &connection->server;
    if (exchange->request.state != BODY_DONE && !stream_is_backed_up(server)) {
        *moved |= stream_receive(client);
        const char *problem = http_body_move(&exchange->request, &client->in, &server->out,
                                             check_trailers, connection);
        if (problem)
            return problem;
        if (client->is_at_end && exchange->request.state != BODY_DONE)
            return "the request's body is cut short";
    }
    *moved |= stream_send(server);
    if (exchange->request.state == BODY_DONE) {
        /* Passes the client's half-close or close on to the server. */
        *moved |= stream_receive(client);
        if (client->is_at_end && !queue_length(&client->in))
            *moved |= stream_shut(server);
    }
    return NULL;
}

static const char *take_response_head(struct connection *connection, size_t size)
{
    struct exchange *exchange = connection->exchange;
    struct http_head head;
    const char *problem = http_parse_response(queue_front(&connection->server.in), size, &head);
    if (problem)
        return problem;
    if (head.status == 401 && exchange->secret)
        renewal_reject(exchange->secret, exchange->renewals);
    bool switches = head.status == 101;
    if (switches && !(exchange->asks_websocket && head.is_websocket))
        return "it switched protocols unasked";
    if (exchange->is_http10 && head.framing == HTTP_CHUNKED)
        return "it sent chunks to an HTTP/1.0 client";
    exchange->has_response = switches || head.status >= 200;
    head.is_websocket = switches;
    if (exchange->has_response) {
        exchange->asks_websocket = switches;
        exchange->response = http_body_of_response(&head, exchange->asks_head_only);
        /*
         * If the response comes before the request's body ends, the client may never send the rest,
         * so the connection cannot be reused.
         */
        exchange->closes |= head.closes || exchange->response.state == BODY_UNTIL_CLOSE ||
                            exchange->request.state != BODY_DONE;
        head.closes = exchange->closes;
        head.is_http10 |= exchange->is_http10;
    }
    http_hop_read_names(&head, &exchange->response_hop_names);
    filter_response(connection, &head);
    if (exchange->has_response || !exchange->is_http10)
        http_write_response(&connection->client.out, &head);
    queue_drop(&connection->server.in, size);
    return NULL;
}

static const char *read_response(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct queue *in = &connection->server.in;
    exchange->reuses_server &= !queue_length(in);
    while (!exchange->has_response) {
        size_t size = http_head_size(queue_front(in), queue_length(in), &exchange->scanned);
        if (!size)
            return queue_length(in) < HTTP_MAX_HEAD_SIZE ? NULL : "its head is longer than 64 KiB";
        const char *problem = take_response_head(connection, size);
        if (problem)
            return problem;
    }
    return http_body_move(&exchange->response, in, &connection->client.out, filter_response,
                          connection);
}

static enum step complete(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct stream *server = &connection->server;
    if (exchange->asks_websocket)
        return connection_enter(connection, tunnel, LIMIT_NONE);
    if (exchange->closes)
        return connection_finish(connection);
    if (exchange->drops_server || server->is_at_end || server->is_shut || server->write_failed ||
        queue_length(&server->out))
        stream_close(server);
    return exchange_await_next(connection);
}

static enum step fail_response(struct connection *connection, unsigned status, const char *problem)
{
    AUTO_FREE char *cause = xasprintf("bad response from the server: %s", problem);
    return exchange_fail(connection, status, cause);
}

static enum step after_server_closed(struct connection *connection)
{
    const struct exchange *exchange = connection->exchange;
    uint32_t reset_code = connection->server.reset_code;
    enum step step = STEP_ABORT;
    if (reset_code == NGHTTP2_REFUSED_STREAM && exchange_replay(connection, &step))
        return step;
    /* gRPC gives these codes a meaning, so an HTTP/2 client gets the server's own. */
    if (reset_code && connection->client.is_pipe) {
        pipe_fail(&connection->client, reset_code);
        return STEP_ABORT;
    }
    /* Clients know to retry when a kept connection closes just as they use it. */
    if (exchange->reuses_server || connection->server.is_shut ||
        (exchange->response.state == BODY_UNTIL_CLOSE && !connection->server.read_failed))
        return connection_finish(connection);
    return fail_response(connection, 502, "it closed the connection early");
}

/* A gRPC client may keep its side of a stream open and silent while it listens. */
static bool waits_for_client(const struct connection *connection)
{
    return !connection->exchange->is_grpc && connection->exchange->request.state != BODY_DONE &&
           !queue_length(&connection->server.out);
}

static enum step transfer(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct stream *client = &connection->client;
    bool moved = false;
    const char *problem = send_request(connection, &moved);
    if (problem)
        return exchange_fail(connection, 400, problem);
    if (!stream_is_backed_up(client)) {
        moved |= stream_receive(&connection->server);
        if ((problem = read_response(connection)))
            return fail_response(connection, 502, problem);
        if (exchange->has_response && exchange->response.state == BODY_DONE)
            return complete(connection);
        if (connection->server.is_at_end)
            return after_server_closed(connection);
    }
    moved |= stream_send(client);
    bool has_left = client->is_pipe && !client->peer && connection->server.is_shut;
    if (client->read_failed || client->write_failed || has_left)
        return STEP_CLOSE;

    if (moved)
        connection_limit(connection, waits_for_client(connection) ? LIMIT_STALLED_CLIENT
                                                                  : LIMIT_STALLED_RESPONSE);
    if (!connection->is_overdue)
        return step_after(moved);
    if (waits_for_client(connection))
        return exchange_fail(connection, 408, "the request's body stalled for 60 seconds");
    return exchange_fail(connection, 504, "nothing moved for 15 minutes");
}

enum step transfer_start(struct connection *connection)
{
    return connection_enter(connection, transfer, LIMIT_STALLED_RESPONSE);
}
