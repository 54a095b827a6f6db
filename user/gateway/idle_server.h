/* Limits the upstream connections kept between requests, since each holds a certificate chain. */
#pragma once

#include <sys/queue.h>

#include "gateway/stream.h"

/* An entry in the list of idle connections. All zeroes is not in the list. */
struct idle_server {
    TAILQ_ENTRY(idle_server) link;
    struct stream *stream;
};

/* May close the stream that has been idle longest. Its client's next request dials again. */
void idle_server_add(struct idle_server *idle, struct stream *stream);
void idle_server_remove(struct idle_server *idle);
