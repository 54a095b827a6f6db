#include "gateway/sniff.h"

#include <ctype.h>
#include <string.h>

#include "gateway/access.h"
#include "gateway/client_hello.h"
#include "gateway/exchange.h"
#include "gateway/relay.h"
#include "policy/net_verdict.h"

#define KIND(kind) (1u << (kind))
#define KINDS_ALLOWED (~KIND(ACCESS_DENIED))
#define KINDS_OF_HTTP (KIND(ACCESS_PLAIN_HTTP) | KIND(ACCESS_INSPECTED))

/* The client's first bytes, read with MSG_PEEK so that they stay in the socket. */
struct opening {
    enum hello_status status;
    char tls_name[HOST_NAME_SIZE];
    size_t length;
    char bytes[HTTP_MAX_HEAD_SIZE];
};

static bool name_matches(const struct connection *connection, const char *name, const char *wanted,
                         unsigned kinds)
{
    return (!wanted || !strcmp(name, wanted)) &&
           (KIND(connection_access(connection, name).kind) & kinds);
}

/*
 * Finds a name that the client may have connected to, whose access is among `kinds` and which
 * equals `wanted` unless that is NULL. An /etc/hosts address can have several names.
 */
static const char *find_name(const struct connection *connection, const char *wanted,
                             unsigned kinds)
{
    if (!connection->is_from_hosts)
        return *connection->name && name_matches(connection, connection->name, wanted, kinds)
                   ? connection->name
                   : NULL;
    VECTOR_FOR_EACH (host, &connection->gateway->rules.hosts)
        if (host->index == connection->index && name_matches(connection, host->name, wanted, kinds))
            return host->name;
    return NULL;
}

static bool take_name(struct connection *connection, const char *wanted, unsigned kinds)
{
    const char *name = find_name(connection, wanted, kinds);
    if (name)
        memmove(connection->name, name, strlen(name) + 1);
    return name != NULL;
}

bool sniff_address_is_allowed(const struct connection *connection)
{
    return connection->is_from_hosts &&
           net_check_address(&connection->gateway->rules.policy, NET_TCP,
                             &connection->hosts_address, connection->port)
               .allowed;
}

void sniff_identify(struct connection *connection)
{
    const char *name = name_table_name(&connection->gateway->names, connection->index);
    if (name)
        memcpy(connection->name, name, strlen(name) + 1);
    VECTOR_FOR_EACH (host, &connection->gateway->rules.hosts) {
        if (host->index && host->index == connection->index) {
            connection->is_from_hosts = true;
            connection->hosts_address = host->address;
            take_name(connection, NULL, KINDS_ALLOWED);
            return;
        }
    }
}

static void read_opening(struct connection *connection, struct opening *opening)
{
    opening->length = stream_peek(&connection->client, opening->bytes, sizeof(opening->bytes));
    opening->status =
        client_hello_parse((const uint8_t *)opening->bytes, opening->length, opening->tls_name);
    if (opening->length)
        connection_note_begun(connection);
}

static bool may_get_more(const struct connection *connection)
{
    return !connection->client.peer_has_closed && !connection->is_overdue;
}

static char *describe_refusal(const struct connection *connection, const struct opening *opening)
{
    if (opening->status == HELLO_INCOMPLETE)
        return xstrdup(opening->length ? "the TLS ClientHello was not finished in time"
                                       : "the client sent nothing in time");
    if (opening->status == HELLO_MALFORMED)
        return xstrdup("the TLS ClientHello is malformed or longer than 32 KiB");
    if (opening->status == HELLO_NOT_TLS)
        return xasprintf("port %u needs TLS to that name", connection->port);
    if (connection_access(connection, connection->name).kind == ACCESS_PLAIN_HTTP)
        return xstrdup("the rule allows plain HTTP, not TLS");
    if (!*opening->tls_name)
        return xstrdup("the TLS ClientHello names no server");
    return xasprintf("the TLS name is %s", opening->tls_name);
}

static void refuse_opening(struct connection *connection, const struct opening *opening)
{
    static const uint8_t access_denied_alert[] = {21, 3, 3, 0, 2, 2, 49};
    AUTO_FREE char *reason = describe_refusal(connection, opening);
    connection_report(
        connection, (struct decision){.verdict = VERDICT_DENY,
                                      .rule = connection_access(connection, connection->name).rule,
                                      .reason = reason,
                                      .is_probe = !opening->length});
    if (opening->length && opening->status != HELLO_NOT_TLS)
        queue_add(&connection->client.out, access_denied_alert, sizeof(access_denied_alert));
}

static bool passes_as_any_tcp(const struct connection *connection, const struct opening *opening)
{
    if (opening->status == HELLO_COMPLETE)
        return !*opening->tls_name ||
               find_name(connection, opening->tls_name, KIND(ACCESS_ANY_TCP));
    return opening->status == HELLO_NOT_TLS ||
           (opening->status == HELLO_INCOMPLETE && opening->length < CLIENT_HELLO_MIN_SIZE &&
            connection->client.peer_has_closed);
}

enum progress sniff_check_opening(struct connection *connection)
{
    struct opening opening;
    read_opening(connection, &opening);
    if (opening.status == HELLO_INCOMPLETE && may_get_more(connection))
        return PROGRESS_WAITING;
    if (passes_as_any_tcp(connection, &opening))
        return PROGRESS_DONE;
    refuse_opening(connection, &opening);
    return PROGRESS_FAILED;
}

/* The first bytes hold no name that a name rule allows here, but another rule may apply. */
static enum step serve_unnamed(struct connection *connection, const struct opening *opening)
{
    if (sniff_address_is_allowed(connection)) {
        connection->is_by_address = true;
        *connection->name = '\0';
        return relay_start(connection, false);
    }
    if (passes_as_any_tcp(connection, opening) && take_name(connection, NULL, KIND(ACCESS_ANY_TCP)))
        return relay_start(connection, false);
    if (opening->status == HELLO_NOT_TLS && connection->port != HTTPS_PORT &&
        take_name(connection, NULL, KINDS_OF_HTTP))
        return exchange_start(connection, false);
    refuse_opening(connection, opening);
    return connection_finish(connection);
}

static bool may_be_request(const struct opening *opening)
{
    size_t at = 0;
    while (at < opening->length && isupper((unsigned char)opening->bytes[at]))
        at++;
    return at == opening->length || (at && opening->bytes[at] == ' ' &&
                                     (at + 1 == opening->length || opening->bytes[at + 1] == '/'));
}

static enum progress read_host(const struct connection *connection, struct opening *opening,
                               char name[HOST_NAME_SIZE])
{
    size_t size = http_head_size(opening->bytes, opening->length, &(size_t){0});
    if (!size && opening->length < HTTP_MAX_HEAD_SIZE && may_be_request(opening) &&
        may_get_more(connection))
        return PROGRESS_WAITING;
    struct http_head head;
    bool has_name = size && !http_parse_request(opening->bytes, size, &head) && head.host &&
                    host_name_split(head.host, strlen(head.host), name, &(uint16_t){0});
    return has_name ? PROGRESS_DONE : PROGRESS_FAILED;
}

enum progress sniff_read_name(struct connection *connection, char name[HOST_NAME_SIZE])
{
    struct opening opening;
    read_opening(connection, &opening);
    if (opening.status == HELLO_INCOMPLETE && may_get_more(connection))
        return PROGRESS_WAITING;
    if (opening.status == HELLO_NOT_TLS)
        return read_host(connection, &opening, name);
    if (opening.status != HELLO_COMPLETE || !*opening.tls_name)
        return PROGRESS_FAILED;
    memcpy(name, opening.tls_name, HOST_NAME_SIZE);
    return PROGRESS_DONE;
}

/* At an /etc/hosts address, only Host tells which name the client means. */
static enum step serve_by_host(struct connection *connection, struct opening *opening)
{
    char name[HOST_NAME_SIZE];
    enum progress progress = read_host(connection, opening, name);
    if (progress == PROGRESS_WAITING)
        return STEP_WAIT;
    if (progress == PROGRESS_DONE && take_name(connection, name, KINDS_OF_HTTP))
        return exchange_start(connection, false);
    return serve_unnamed(connection, opening);
}

static enum step await_opening(struct connection *connection)
{
    struct opening opening;
    read_opening(connection, &opening);
    if (opening.status == HELLO_INCOMPLETE && may_get_more(connection))
        return STEP_WAIT;
    if (!opening.length && connection->client.peer_has_closed)
        return STEP_CLOSE;
    if (opening.status == HELLO_COMPLETE) {
        if (take_name(connection, opening.tls_name, KIND(ACCESS_INSPECTED)))
            return exchange_start(connection, true);
        if (take_name(connection, opening.tls_name, KIND(ACCESS_TLS) | KIND(ACCESS_ANY_TCP)))
            return relay_start(connection, false);
    }
    if (opening.status == HELLO_NOT_TLS && connection->is_from_hosts &&
        connection->port != HTTPS_PORT)
        return serve_by_host(connection, &opening);
    return serve_unnamed(connection, &opening);
}

static enum step refuse_destination(struct connection *connection)
{
    const char *rule = connection_access(connection, connection->name).rule;
    AUTO_FREE char *target = connection_target(connection);
    AUTO_FREE char *remedy = *connection->name && !rule ? xasprintf("--net %s", target) : NULL;
    connection_report(connection,
                      (struct decision){.verdict = VERDICT_DENY, .rule = rule, .remedy = remedy});
    return STEP_ABORT;
}

enum step sniff_start(struct connection *connection)
{
    if (find_name(connection, NULL, KINDS_ALLOWED & ~KIND(ACCESS_ANY_TCP)))
        return connection_enter(connection, await_opening, LIMIT_FIRST_BYTE);
    connection->is_by_address = sniff_address_is_allowed(connection);
    if (connection->is_by_address || find_name(connection, NULL, KINDS_ALLOWED))
        return relay_start(connection, !connection->is_by_address);
    return refuse_destination(connection);
}
