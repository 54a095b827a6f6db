/* The state of bpfsbx-gateway, which serves one sandbox from one thread. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "gateway/name_table.h"
#include "sandbox/gateway/protocol.h"

struct gateway {
    struct event_base *events;
    struct settings settings;
    struct rules rules;      /* replaced by a reload, so keep no pointer into it across events */
    struct hash_table names; /* see name_table.h */
    struct resolver *resolver;
    char *roots;       /* the PEM certificates to trust upstream; NULL if nothing is inspected */
    struct tls *tls;   /* NULL where nothing is inspected */
    int route_socket;  /* netlink, to recognize this machine's own addresses */
    bool has_ipv4;     /* false if the machine has only IPv6 addresses */
    bool is_lingering; /* the channel has closed, and the last data is being forwarded */
    LIST_HEAD(, connection) connections;
    size_t connection_count;
};
