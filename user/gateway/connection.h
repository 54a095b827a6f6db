/* One connection from the sandbox, and the one that the gateway makes for it. */
#pragma once

#include "base/host_name.h"
#include "gateway/gateway.h"
#include "gateway/stream.h"

/* In seconds. */
enum time_limit {
    LIMIT_NONE = 0,
    LIMIT_OTHER_ADDRESS = 2, /* for a connect, while another address is left to try */
    LIMIT_LINGER = 5,        /* to read what a client still sends after our last byte */
    LIMIT_STEP = 10, /* for a look-up, a connect, a handshake, or a hello or head once begun */
    LIMIT_FIRST_BYTE = 30,
    LIMIT_STALLED_CLIENT = 60,
    LIMIT_KEEP_ALIVE = 300,
    LIMIT_STALLED_RESPONSE = 900,
};

enum step {
    STEP_WAIT,
    STEP_AGAIN,
    STEP_CLOSE,
    STEP_ABORT,
};

struct connection;

/* Does what can be done without waiting. It runs on each event of either side, and on time-out. */
typedef enum step connection_phase(struct connection *connection);

struct connection {
    struct gateway *gateway;
    LIST_ENTRY(connection) link;
    connection_phase *phase;
    struct stream client;
    struct stream server;
    struct event *deadline;
    struct event *next_turn;
    bool is_overdue;
    bool has_begun; /* the hello or head that the phase waits for */

    uint32_t index;
    uint16_t port;
    char name[HOST_NAME_SIZE];
    bool is_from_hosts;
    struct in6_addr hosts_address;
    bool is_by_address; /* an address rule allows it, whatever the name */

    /* Each is NULL outside the phases that use it. */
    struct dial *dial;
    struct relay *relay;
    struct exchange *exchange;
};

static inline enum step step_after(bool moved)
{
    return moved ? STEP_AGAIN : STEP_WAIT;
}

/* Takes the accepted socket. */
void connection_adopt(struct gateway *gateway, int fd);
/* Runs its phases, and may free it. */
void connection_run(void *context);
/* Has it run once other connections have had their turn. */
void connection_run_later(struct connection *connection);
/* Ends every connection that has nothing more to send upstream, and then the event loop. */
void connection_drain_all(struct gateway *gateway);

void connection_limit(struct connection *connection, enum time_limit limit);
/* Starts LIMIT_STEP with the first byte of a hello or head, so that trickling gains no time. */
void connection_note_begun(struct connection *connection);
enum step connection_enter(struct connection *connection, connection_phase *phase,
                           enum time_limit limit);
/* Sends the client what is queued, and closes in a way that lets it read that. */
enum step connection_finish(struct connection *connection);

/* "name:port", or the address where no name applies. */
char *connection_target(const struct connection *connection);
/* Sets op and target. */
void connection_report(const struct connection *connection, struct decision decision);
