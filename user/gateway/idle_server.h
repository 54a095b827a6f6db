/* Bounds the upstream connections kept between requests. Each holds a certificate chain. */
#pragma once

#include <sys/queue.h>

#include "gateway/stream.h"

/* All zeroes is one that is not idle. */
struct idle_server {
    TAILQ_ENTRY(idle_server) link;
    struct stream *stream;
};

/* May close the stream that has been idle longest. Its client's next request dials again. */
void idle_server_add(struct idle_server *idle, struct stream *stream);
void idle_server_remove(struct idle_server *idle);
