/* The state of bpfsbx-gateway, which serves one sandbox from one thread. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "gateway/name_table.h"
#include "sandbox/gateway/protocol.h"

struct gateway {
    struct event_base *events;
    struct settings settings;
    struct rules rules; /* replaced by a reload, so keep no pointer into it across events */
    struct hash_table names;
    struct resolver *resolver;
    struct tls *tls; /* NULL where nothing is inspected */
    int route_socket;
    bool has_ipv4;
    bool is_lingering; /* the channel has closed */
    LIST_HEAD(, connection) connections;
    size_t connection_count;
};
