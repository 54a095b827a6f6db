#include "gateway/connection.h"

#include <string.h>
#include <sys/socket.h>

#include "base/address.h"
#include "engine/route.h"
#include "gateway/ask.h"
#include "gateway/channel.h"
#include "gateway/dial.h"
#include "gateway/exchange.h"
#include "gateway/http2/session.h"
#include "gateway/relay.h"
#include "gateway/sniff.h"
#include "policy/net_verdict.h"
#include "policy/unlisted.h"

enum {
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
    http2_session_free(connection->http2);
    event_free(connection->deadline);
    event_free(connection->next_turn);
    LIST_REMOVE(connection, link);
    free(connection);
    if (--gateway->connection_count == 0 && gateway->is_lingering)
        event_base_loopbreak(gateway->events);
}

static void run_from(struct connection *connection, enum step step)
{
    /* A client may reset an HTTP/2 stream at any point, and that is no fault to report. */
    if (connection->client.is_pipe && connection->client.read_failed)
        step = STEP_ABORT;
    for (int steps = 0; step == STEP_AGAIN && steps < STEPS_PER_TURN && !connection->hold.number;
         steps++)
        step = connection->held_step = connection->phase(connection);
    if (connection->hold.number)
        return;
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

void connection_run(void *context)
{
    run_from(context, STEP_AGAIN);
}

void connection_hold(struct connection *connection, unsigned limit_ms, hold_end_fn *on_end)
{
    hold_begin(&connection->hold, connection->gateway, limit_ms, on_end, connection);
}

/* Events may have come meanwhile, so a phase that waited runs again. */
void connection_resume(struct connection *connection)
{
    run_from(connection, connection->held_step == STEP_WAIT ? STEP_AGAIN : connection->held_step);
}

void connection_run_later(struct connection *connection)
{
    evtimer_add(connection->next_turn, &(struct timeval){0});
}

void connection_run_soon(struct connection *connection)
{
    event_active(connection->next_turn, EV_TIMEOUT, 0);
}

void connection_drain_all(struct gateway *gateway)
{
    gateway->is_lingering = true;
    if (!gateway->connection_count)
        event_base_loopbreak(gateway->events);
    connection_wake_all(gateway);
}

void connection_wake_all(struct gateway *gateway)
{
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

struct access connection_access(const struct connection *connection, const char *name)
{
    const struct policy *policy = &connection->gateway->rules.policy;
    if (!connection->is_answered || strcmp(name, connection->answered_name) != 0 ||
        !unlisted_is_asked(policy, name, connection->port))
        return access_to(policy, name, connection->port);
    return (struct access){.kind = connection->port == HTTPS_PORT ? ACCESS_TLS : ACCESS_ANY_TCP,
                           .rule = RULE_OF_ANSWER,
                           .is_exact = true};
}

static void on_task_found(void *connection, bool is_allowed)
{
    (void)is_allowed;
    connection_resume(connection);
}

void connection_report_any(struct connection *connection, struct decision decision)
{
    bool holds = !connection->hold.number && channel_wants_hold(connection->gateway, &decision);
    if (holds)
        connection_hold(connection, GATEWAY_HOLD_MS, on_task_found);
    channel_report(connection->gateway, decision, &connection->place,
                   holds ? connection->hold.number : 0);
}

void connection_report(struct connection *connection, struct decision decision)
{
    AUTO_FREE char *target = connection_target(connection);
    decision.op = OP_CONNECT;
    decision.target = target;
    connection_report_any(connection, decision);
}

static bool read_route(const struct gateway *gateway, const struct arrival *arrival,
                       uint32_t *index, uint16_t *port)
{
    uint32_t slot = 0;
    if (!route_decode(ntohl(arrival->client.gateway.address.s6_addr32[3]), &slot, index) ||
        (slot >= gateway->rules.ports.count && slot != ROUTE_ANY_PORT_SLOT))
        return false;
    *port = slot == ROUTE_ANY_PORT_SLOT ? arrival->asked_port : gateway->rules.ports.items[slot];
    return true;
}

static enum step refuse_as_portless(struct connection *connection)
{
    connection_report(
        connection, (struct decision){.verdict = VERDICT_DENY,
                                      .reason = "the socket was bound first, which hides the port",
                                      .remedy = "list the name and its port in network.allow"});
    return STEP_ABORT;
}

static enum step refuse_as_too_many(struct connection *connection)
{
    connection_report(connection, (struct decision){.verdict = VERDICT_DENY,
                                                    .reason = "8,192 connections are open"});
    return STEP_ABORT;
}

static struct connection *new_connection(struct gateway *gateway)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->gateway = gateway;
    connection->deadline = evtimer_new(gateway->events, on_deadline, connection);
    connection->next_turn = evtimer_new(gateway->events, on_next_turn, connection);
    LIST_INSERT_HEAD(&gateway->connections, connection, link);
    gateway->connection_count++;
    return connection;
}

struct connection *connection_new_like(const struct connection *model)
{
    struct connection *connection = new_connection(model->gateway);
    connection->place = model->place;
    connection->index = model->index;
    connection->port = model->port;
    memcpy(connection->name, model->name, sizeof(connection->name));
    connection->is_from_hosts = model->is_from_hosts;
    connection->hosts_address = model->hosts_address;
    connection->is_secure = model->is_secure;
    return connection;
}

void connection_adopt(struct gateway *gateway, int fd, const struct arrival *arrival)
{
    uint32_t index = 0;
    uint16_t port = 0;
    if (!read_route(gateway, arrival, &index, &port)) {
        close(fd);
        return;
    }
    struct connection *connection = new_connection(gateway);
    connection->index = index;
    connection->port = port;
    connection->place = arrival->client;
    stream_open(&connection->client, gateway->events, fd, connection_run, connection);
    sniff_identify(connection);
    connection->phase = port ? ask_start : refuse_as_portless;
    if (gateway->connection_count > GATEWAY_MAX_CONNECTIONS)
        connection->phase = refuse_as_too_many;
    connection_run(connection);
}
