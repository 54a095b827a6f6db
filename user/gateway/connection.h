/*
 * One connection from the sandbox, and the one that the gateway makes for it. With HTTP/2 either
 * side may be a pipe or absent; see http2/session.h.
 */
#pragma once

#include "base/host_name.h"
#include "gateway/access.h"
#include "gateway/admission.h"
#include "gateway/hold.h"
#include "gateway/stream.h"

/* In seconds. */
enum time_limit {
    LIMIT_NONE = 0,
    LIMIT_OTHER_ADDRESS = 2, /* for a connect, while another address is left to try */
    LIMIT_NAMING = 2,        /* for a client to say which of an address's names it means */
    LIMIT_LINGER = 5,        /* to read what a client still sends after our last byte */
    LIMIT_STEP = 10, /* for a look-up, a connect, a handshake, or a hello or head once begun */
    LIMIT_FIRST_BYTE = 30,
    LIMIT_STALLED_CLIENT = 60,
    LIMIT_SHARED_SERVER = 60, /* for an HTTP/2 connection to a server, with no stream */
    LIMIT_KEEP_ALIVE = 300,
    LIMIT_STALLED_RESPONSE = 900,
};

enum step {
    STEP_WAIT,  /* until the next event */
    STEP_AGAIN, /* something changed, so run the phase again */
    STEP_CLOSE, /* close both sockets in order */
    STEP_ABORT, /* reset both sockets */
};

struct connection;

/*
 * One state of a connection. It does what it can without waiting, and runs again on each event of
 * either socket and when the time limit passes.
 */
typedef enum step connection_phase(struct connection *connection);

struct connection {
    struct gateway *gateway;
    LIST_ENTRY(connection) link;
    connection_phase *phase;
    struct stream client;    /* to the task */
    struct stream server;    /* to the destination or the proxy; closed until dialed */
    struct event *deadline;  /* the timer of the phase's time limit */
    struct event *next_turn; /* the timer of connection_run_later */
    bool is_overdue;         /* the time limit has passed */
    bool has_begun;          /* the ClientHello or HTTP head that the phase awaits has begun */

    struct gateway_client place; /* of the task's socket */
    struct hold hold;            /* no phase runs while it waits */
    enum step held_step;         /* what the phase gave that began the hold */
    bool is_answered;            /* the launcher has allowed answered_name on this port */
    char answered_name[HOST_NAME_SIZE];

    uint32_t index;            /* from the route: stands for a name or an /etc/hosts address */
    uint16_t port;             /* that the task connected to */
    char name[HOST_NAME_SIZE]; /* empty if no name applies */
    bool is_from_hosts;        /* the task connected to hosts_address */
    struct in6_addr hosts_address;
    bool is_secure;     /* the gateway has ended the client's TLS */
    bool is_by_address; /* an address rule allows it, whatever the name */

    /* Each is NULL outside the phases that use it. */
    struct dial *dial;
    struct relay *relay;
    struct exchange *exchange;
    struct http2_session *http2;
};

static inline enum step step_after(bool moved)
{
    return moved ? STEP_AGAIN : STEP_WAIT;
}

/* Takes ownership of an accepted socket. */
void connection_adopt(struct gateway *gateway, int fd, const struct arrival *arrival);
/* A connection for the same task and destination, with no streams and no phase yet. */
struct connection *connection_new_like(const struct connection *model);
/* Runs the connection's phases until one waits. This may free the connection. */
void connection_run(void *context);
/* Schedules connection_run after the events that are already pending. */
void connection_run_later(struct connection *connection);
/* The same without a poll first, so that what those events queue is sent in one write. */
void connection_run_soon(struct connection *connection);
void connection_wake_all(struct gateway *gateway);
/* Ends each connection once it has nothing more to send upstream, and then the event loop. */
void connection_drain_all(struct gateway *gateway);

void connection_limit(struct connection *connection, enum time_limit limit);
/*
 * Starts LIMIT_STEP at the first byte of a ClientHello or HTTP head. Later bytes do not extend it.
 */
void connection_note_begun(struct connection *connection);
enum step connection_enter(struct connection *connection, connection_phase *phase,
                           enum time_limit limit);
/* Sends the client what is queued, and closes in a way that lets it read that. */
enum step connection_finish(struct connection *connection);

/* "name:port", or the address where no name applies. */
char *connection_target(const struct connection *connection);
/* What the rules and any answer allow at this name, on the connection's port. */
struct access connection_access(const struct connection *connection, const char *name);
/* Stops the phases, once the present one returns, until the launcher releases the connection. */
void connection_hold(struct connection *connection, unsigned limit_ms, hold_end_fn *on_end);
/* For on_end to call. This may free the connection. */
void connection_resume(struct connection *connection);
/* Reports the decision as it is. After a refusal, the phase must send the client nothing. */
void connection_report_any(struct connection *connection, struct decision decision);
/* The same, as a connect to this connection's target. */
void connection_report(struct connection *connection, struct decision decision);
