/* A slot's ring of events. Needs root. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "engine/privileged/programs.h"

enum {
    RING_BYTES = 256 << 10,
    RING_GATHER_MS = 5, /* a reader pauses this long, so as not to wake for every event */
};

/* The event has `size` bytes, its text included. */
typedef void event_fn(void *context, const struct event *event, size_t size);

struct ring {
    int fd;
    __u32 serial; /* events with another serial are an earlier sandbox's, and are dropped */
    pid_t placer; /* the child that put the ring in its slot, until it is reaped */
    /* Mapped at the first event, since most runs have none. */
    uint64_t *consumer; /* a page that holds how far this process has read */
    uint64_t *producer; /* a page that holds how far the kernel has written, and then the data */
};

/* 0 if the slot has no ring. */
__u32 ring_id(const struct loaded_programs *programs, __u32 slot);
int ring_open(const struct loaded_programs *programs, __u32 slot, __u32 serial, struct ring *out,
              struct error *error);
/* Hands over a bounded number of events. Gives whether more may be waiting. */
bool ring_drain(struct ring *ring, event_fn *on_event, void *context);
/* How many events found the ring full since the last call. */
uint64_t ring_take_lost(const struct loaded_programs *programs, __u32 slot);
void ring_close(struct ring *ring);
/* Gives back the memory of a ring outside the pool. */
void ring_discard(const struct loaded_programs *programs, __u32 slot);
