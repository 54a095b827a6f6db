#include "gateway/dial.h"

#include <string.h>

#include "base/address.h"
#include "gateway/access.h"
#include "gateway/destination.h"
#include "gateway/exchange.h"
#include "gateway/http_head.h"
#include "gateway/proxy.h"
#include "gateway/resolver.h"
#include "gateway/tls.h"
#include "policy/net_verdict.h"

enum {
    MAX_ADDRESSES_OF_FAMILY = 4,
};

struct dial {
    struct connection *connection; /* NULL if it ended while the look-up still runs */
    dial_done_fn *on_done;
    bool with_tls;
    bool is_proxied;
    bool is_looking_up;
    const char *look_up_failure;
    address_list addresses;
    size_t tried; /* how many of the addresses */
};

void dial_free(struct dial *dial)
{
    if (dial && dial->is_looking_up) {
        dial->connection = NULL;
    } else if (dial) {
        free(dial->addresses.items);
        free(dial);
    }
}

static const char *allowing_rule(const struct connection *connection)
{
    const struct policy *policy = &connection->gateway->rules.policy;
    if (*connection->name)
        return connection_access(connection, connection->name).rule;
    const struct origin *origin =
        net_check_address(policy, NET_TCP, &connection->hosts_address, connection->port).origin;
    return origin ? origin->text : NULL;
}

static enum step end_dial(struct connection *connection, const struct dial_failure *failure)
{
    dial_done_fn *on_done = connection->dial->on_done;
    dial_free(TAKE_PTR(connection->dial));
    if (failure)
        stream_close(&connection->server);
    return on_done(connection, failure);
}

static enum step succeed(struct connection *connection)
{
    if (connection->gateway->settings.report_allowed)
        connection_report(connection, (struct decision){.rule = allowing_rule(connection)});
    return end_dial(connection, NULL);
}

static enum step fail(struct connection *connection, const char *what, const char *cause)
{
    AUTO_FREE char *error = xasprintf("%s: %s", what, cause);
    AUTO_FREE char *message = xasprintf("cannot reach %s: %s", connection->name, error);
    connection_report(connection,
                      (struct decision){.rule = allowing_rule(connection), .error = error});
    return end_dial(connection,
                    &(struct dial_failure){connection->is_overdue ? 504 : 502, message});
}

static enum step refuse(struct connection *connection, const struct in6_addr *address,
                        struct destination_verdict verdict)
{
    AUTO_FREE char *place = net_format_address(address, connection->port);
    AUTO_FREE char *reason = xasprintf("it leads to %s, which is %s", place, verdict.reason);
    AUTO_BUFFER struct buffer remedy = {0};
    if (!verdict.denial)
        buffer_printf(&remedy, IN6_IS_ADDR_V4MAPPED(address) ? "--net %s" : "--net '%s'", place);
    const char *rule = verdict.denial ? verdict.denial : "default";
    AUTO_FREE char *message = xasprintf("%s is refused by %s: %s", connection->name, rule, reason);
    connection_report(connection, (struct decision){.verdict = VERDICT_DENY,
                                                    .rule = rule,
                                                    .reason = reason,
                                                    .remedy = remedy.data});
    return end_dial(connection, &(struct dial_failure){403, message});
}

static enum step await_handshake(struct connection *connection)
{
    const char *cause = "timed out";
    enum progress progress = stream_handshake(&connection->server, &cause);
    if (progress == PROGRESS_WAITING && !connection->is_overdue)
        return STEP_WAIT;
    return progress == PROGRESS_DONE ? succeed(connection) : fail(connection, "TLS", cause);
}

static enum step start_tls(struct connection *connection)
{
    struct stream *server = &connection->server;
    if (!connection->dial->with_tls)
        return succeed(connection);
    if (queue_length(&server->in))
        return fail(connection, "proxy", "it sent bytes ahead of the TLS handshake");
    const char *roots = connection->gateway->roots;
    if (!roots || !*roots)
        return fail(connection, "TLS",
                    "found no trusted roots; install ca-certificates, or set SSL_CERT_FILE");
    server->tls = tls_new_upstream(connection->gateway->tls, connection->name, server->fd,
                                   exchange_offer(connection));
    if (!server->tls)
        return fail(connection, "TLS", "cannot set it up");
    return connection_enter(connection, await_handshake, LIMIT_STEP);
}

static enum step await_proxy(struct connection *connection)
{
    struct stream *server = &connection->server;
    stream_send(server);
    stream_receive(server);
    size_t size = http_head_size(queue_front(&server->in), queue_length(&server->in), &(size_t){0});
    if (!size && !server->is_at_end && !connection->is_overdue)
        return STEP_WAIT;
    struct http_head head;
    const char *problem =
        size ? http_parse_response(queue_front(&server->in), size, &head) : "it gave no answer";
    if (problem)
        return fail(connection, "proxy", problem);
    if (head.status / 100 != 2) {
        AUTO_FREE char *cause = xasprintf("it answered CONNECT with %u", head.status);
        return fail(connection, "proxy", cause);
    }
    queue_drop(&server->in, size);
    return start_tls(connection);
}

static uint16_t port_to_dial(const struct connection *connection)
{
    return connection->dial->is_proxied ? connection->gateway->settings.proxy.port
                                        : connection->port;
}

static enum step try_next(struct connection *connection);

static enum step after_failed_connect(struct connection *connection, int code)
{
    struct dial *dial = connection->dial;
    stream_close(&connection->server);
    if (dial->tried < dial->addresses.count)
        return connection_enter(connection, try_next, LIMIT_NONE);
    AUTO_FREE char *place =
        net_format_address(&dial->addresses.items[dial->tried - 1], port_to_dial(connection));
    AUTO_FREE char *what = xasprintf("connect to %s%s", dial->is_proxied ? "proxy " : "", place);
    return fail(connection, what, strerror(code));
}

static enum step await_connect(struct connection *connection)
{
    struct stream *server = &connection->server;
    if (!server->may_write)
        return connection->is_overdue ? after_failed_connect(connection, ETIMEDOUT) : STEP_WAIT;
    int code = stream_take_error(server);
    if (code)
        return after_failed_connect(connection, code);
    if (!connection->dial->is_proxied)
        return start_tls(connection);
    proxy_write_connect(&connection->gateway->settings.proxy, connection->name, connection->port,
                        &server->out);
    return connection_enter(connection, await_proxy, LIMIT_STEP);
}

static enum step try_next(struct connection *connection)
{
    struct dial *dial = connection->dial;
    union socket_address to;
    socklen_t length =
        address_to_socket(&dial->addresses.items[dial->tried++], port_to_dial(connection), &to);
    AUTO_CLOSE int fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, &to.any, length) < 0 && errno != EINPROGRESS))
        return after_failed_connect(connection, errno);
    stream_open(&connection->server, connection->gateway->events, take_fd(&fd), connection_run,
                connection);
    return connection_enter(connection, await_connect,
                            dial->tried < dial->addresses.count ? LIMIT_OTHER_ADDRESS : LIMIT_STEP);
}

/* IPv4 first: a broken IPv6 path is common, and fails slowly. */
static void order_addresses(address_list *addresses)
{
    address_list ordered = {0};
    for (int wants_ipv4 = 1; wants_ipv4 >= 0; wants_ipv4--) {
        size_t limit = ordered.count + MAX_ADDRESSES_OF_FAMILY;
        VECTOR_FOR_EACH (address, addresses)
            if (IN6_IS_ADDR_V4MAPPED(address) == wants_ipv4 && ordered.count < limit)
                *VECTOR_PUSH(&ordered) = *address;
    }
    free(addresses->items);
    *addresses = ordered;
}

static enum step check_addresses(struct connection *connection)
{
    struct gateway *gateway = connection->gateway;
    address_list *addresses = &connection->dial->addresses;
    bool is_exact = connection_access(connection, connection->name).is_exact;
    struct destination_verdict verdict = {.reason = ""};
    struct in6_addr last = {0};
    size_t kept = 0;
    for (size_t i = 0; i < addresses->count; i++) {
        last = addresses->items[i];
        verdict = destination_check(gateway, &last, connection->port, is_exact);
        if (verdict.allowed)
            addresses->items[kept++] = last;
    }
    addresses->count = kept;
    return kept ? try_next(connection) : refuse(connection, &last, verdict);
}

static enum step await_addresses(struct connection *connection)
{
    struct dial *dial = connection->dial;
    if (dial->is_looking_up && !connection->is_overdue)
        return STEP_WAIT;
    if (!dial->addresses.count)
        return fail(connection, dial->is_proxied ? "look-up of the proxy" : "look-up",
                    dial->is_looking_up ? "timed out" : dial->look_up_failure);
    order_addresses(&dial->addresses);
    /* The user chose the proxy, so its address is not checked. */
    return dial->is_proxied ? try_next(connection) : check_addresses(connection);
}

static void on_found(void *context, const address_list *addresses, const char *failure)
{
    struct dial *dial = context;
    dial->is_looking_up = false;
    dial->look_up_failure = failure;
    VECTOR_FOR_EACH (address, addresses)
        *VECTOR_PUSH(&dial->addresses) = *address;
    if (dial->connection)
        connection_run_later(dial->connection);
    else
        dial_free(dial);
}

static void find_addresses(struct dial *dial, const char *name)
{
    struct gateway *gateway = dial->connection->gateway;
    struct in6_addr literal;
    if (address_parse(name, &literal))
        *VECTOR_PUSH(&dial->addresses) = literal;
    VECTOR_FOR_EACH (host, &gateway->rules.hosts)
        if (!strcmp(host->name, name))
            *VECTOR_PUSH(&dial->addresses) = host->address;
    dial->is_looking_up = !dial->addresses.count;
    if (dial->is_looking_up)
        resolver_look_up(gateway->resolver, name, on_found, dial);
}

/*
 * Applies deny rules for addresses to a name that goes through the proxy. Often only the proxy can
 * resolve the name, so a failed or slow look-up does not stop the connection.
 */
static enum step await_deny_check(struct connection *connection)
{
    struct dial *dial = connection->dial;
    if (dial->is_looking_up && !connection->is_overdue)
        return STEP_WAIT;
    VECTOR_FOR_EACH (address, &dial->addresses) {
        struct destination_verdict verdict =
            destination_check(connection->gateway, address, connection->port, true);
        if (verdict.denial)
            return refuse(connection, address, verdict);
    }
    /* A new dial, so that a late answer is not taken for the proxy's address. */
    connection->dial = xcalloc(1, sizeof(*dial));
    *connection->dial = (struct dial){.connection = connection,
                                      .on_done = dial->on_done,
                                      .with_tls = dial->with_tls,
                                      .is_proxied = true};
    dial_free(dial);
    find_addresses(connection->dial, connection->gateway->settings.proxy.host);
    return connection_enter(connection, await_addresses, LIMIT_STEP);
}

static bool denies_addresses(const struct policy *policy, uint16_t port)
{
    VECTOR_FOR_EACH (rule, &policy->addresses)
        if (rule->deny && (rule->protocols & NET_TCP) && port >= rule->first_port &&
            port <= rule->last_port)
            return true;
    return false;
}

enum step dial_start(struct connection *connection, bool with_tls, dial_done_fn *on_done)
{
    const struct proxy *proxy = &connection->gateway->settings.proxy;
    struct dial *dial = connection->dial = xcalloc(1, sizeof(*dial));
    *dial = (struct dial){.connection = connection, .on_done = on_done, .with_tls = with_tls};
    if (connection->is_by_address) {
        *VECTOR_PUSH(&dial->addresses) = connection->hosts_address;
    } else {
        dial->is_proxied = proxy_applies(proxy, connection->name, connection->port);
        if (dial->is_proxied &&
            denies_addresses(&connection->gateway->rules.policy, connection->port)) {
            find_addresses(dial, connection->name);
            return connection_enter(connection, await_deny_check, LIMIT_OTHER_ADDRESS);
        }
        find_addresses(dial, dial->is_proxied ? proxy->host : connection->name);
    }
    return connection_enter(connection, await_addresses, LIMIT_STEP);
}
