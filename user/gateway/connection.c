#include "gateway/connection.h"

#include <string.h>
#include <sys/socket.h>

#include "base/address.h"
#include "engine/route.h"
#include "gateway/channel.h"
#include "gateway/dial.h"
#include "gateway/exchange.h"
#include "gateway/relay.h"
#include "gateway/sniff.h"
#include "policy/net_verdict.h"

enum {
    MAX_CONNECTIONS = 8192,
    STEPS_PER_TURN = 16,
};

static void end_connection(struct connection *connection, bool aborts)
{
    struct gateway *gateway = connection->gateway;
    void (*end_stream)(struct stream *) = aborts ? stream_abort : stream_close;
    end_stream(&connection->client);
    end_stream(&connection->server);
    dial_free(connection->dial);
    relay_free(connection->relay);
    exchange_free(connection->exchange);
    event_free(connection->deadline);
    event_free(connection->next_turn);
    LIST_REMOVE(connection, link);
    free(connection);
    if (--gateway->connection_count == 0 && gateway->is_lingering)
        event_base_loopbreak(gateway->events);
}

void connection_run(void *context)
{
    struct connection *connection = context;
    enum step step = STEP_AGAIN;
    for (int steps = 0; step == STEP_AGAIN && steps < STEPS_PER_TURN; steps++)
        step = connection->phase(connection);
    if (step == STEP_CLOSE || step == STEP_ABORT ||
        (connection->gateway->is_lingering && connection->server.is_shut)) {
        end_connection(connection, step == STEP_ABORT);
        return;
    }
    if (step == STEP_AGAIN)
        connection_run_later(connection);
    queue_trim(&connection->client.in);
    queue_trim(&connection->client.out);
    queue_trim(&connection->server.in);
    queue_trim(&connection->server.out);
}

void connection_run_later(struct connection *connection)
{
    evtimer_add(connection->next_turn, &(struct timeval){0});
}

void connection_drain_all(struct gateway *gateway)
{
    gateway->is_lingering = true;
    if (!gateway->connection_count)
        event_base_loopbreak(gateway->events);
    for (struct connection *each = LIST_FIRST(&gateway->connections); each;
         each = LIST_NEXT(each, link))
        connection_run_later(each);
}

static void on_next_turn(evutil_socket_t fd, short what, void *connection)
{
    (void)fd;
    (void)what;
    connection_run(connection);
}

static void on_deadline(evutil_socket_t fd, short what, void *connection)
{
    ((struct connection *)connection)->is_overdue = true;
    on_next_turn(fd, what, connection);
}

void connection_limit(struct connection *connection, enum time_limit limit)
{
    connection->is_overdue = false;
    if (limit == LIMIT_NONE)
        evtimer_del(connection->deadline);
    else
        evtimer_add(connection->deadline, &(struct timeval){.tv_sec = limit});
}

void connection_note_begun(struct connection *connection)
{
    if (!connection->has_begun)
        connection_limit(connection, LIMIT_STEP);
    connection->has_begun = true;
}

enum step connection_enter(struct connection *connection, connection_phase *phase,
                           enum time_limit limit)
{
    connection->phase = phase;
    connection->has_begun = false;
    connection_limit(connection, limit);
    return STEP_AGAIN;
}

/* close(2) with unread bytes sends a reset, which can make the client lose our last response. */
static enum step linger(struct connection *connection)
{
    struct stream *client = &connection->client;
    bool moved = stream_receive(client);
    queue_free(&client->in);
    return client->is_at_end || connection->is_overdue ? STEP_CLOSE : step_after(moved);
}

static enum step send_rest(struct connection *connection)
{
    struct stream *client = &connection->client;
    if (stream_send(client))
        connection_limit(connection, LIMIT_STALLED_CLIENT);
    stream_shut(client);
    if (client->is_shut)
        return connection_enter(connection, linger, LIMIT_LINGER);
    return connection->is_overdue ? STEP_ABORT : STEP_WAIT;
}

enum step connection_finish(struct connection *connection)
{
    stream_close(&connection->server);
    return connection_enter(connection, send_rest, LIMIT_STALLED_CLIENT);
}

char *connection_target(const struct connection *connection)
{
    if (*connection->name)
        return xasprintf("%s:%u", connection->name, connection->port);
    struct in6_addr synthetic = address_from_ipv4(ROUTE_NAME_NETWORK + connection->index);
    return net_format_address(connection->is_from_hosts ? &connection->hosts_address : &synthetic,
                              connection->port);
}

void connection_report(const struct connection *connection, struct decision decision)
{
    AUTO_FREE char *target = connection_target(connection);
    decision.op = OP_CONNECT;
    decision.target = target;
    channel_report(connection->gateway, decision);
}

static bool read_route(const struct gateway *gateway, int fd, uint32_t *index, uint16_t *port)
{
    struct sockaddr_in local = {0};
    uint32_t slot = 0;
    if (getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof(local)}) < 0 ||
        !route_decode(ntohl(local.sin_addr.s_addr), &slot, index) ||
        slot >= gateway->rules.ports.count)
        return false;
    *port = gateway->rules.ports.items[slot];
    return true;
}

static enum step refuse_as_too_many(struct connection *connection)
{
    connection_report(connection, (struct decision){.verdict = VERDICT_DENY,
                                                    .reason = "8,192 connections are open"});
    return STEP_ABORT;
}

void connection_adopt(struct gateway *gateway, int fd)
{
    uint32_t index = 0;
    uint16_t port = 0;
    if (!read_route(gateway, fd, &index, &port)) {
        close(fd);
        return;
    }
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->gateway = gateway;
    connection->index = index;
    connection->port = port;
    connection->deadline = evtimer_new(gateway->events, on_deadline, connection);
    connection->next_turn = evtimer_new(gateway->events, on_next_turn, connection);
    LIST_INSERT_HEAD(&gateway->connections, connection, link);
    stream_open(&connection->client, gateway->events, fd, connection_run, connection);
    sniff_identify(connection);
    connection->phase =
        ++gateway->connection_count > MAX_CONNECTIONS ? refuse_as_too_many : sniff_start;
    connection_run(connection);
}
