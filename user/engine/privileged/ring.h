/* A slot's ring of events. Needs root. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "engine/privileged/programs.h"

enum {
    RING_GATHER_MS = 5 /* a reader's rest, so that a busy task does not wake it for each event */
};

/* The event has `size` bytes, its text included. */
typedef void event_fn(void *context, const struct event *event, size_t size);

struct ring {
    int fd;
    __u32 serial;
    pid_t placer;               /* the child that put it in its slot, until it is reaped */
    struct ring_buffer *reader; /* mapped at the first event: most runs have none */
    event_fn *on_event;
    void *context;
    size_t budget;
};

int ring_open(const struct loaded_programs *programs, __u32 slot, __u32 serial, struct ring *out,
              struct error *error);
/* Hands over waiting events, though not without end. Gives whether more may be waiting. */
bool ring_drain(struct ring *ring, event_fn *on_event, void *context);
/* How many events found the ring full since the last call. */
uint64_t ring_take_lost(const struct loaded_programs *programs, __u32 slot);
void ring_close(struct ring *ring);
/* Gives back the memory of a ring outside the pool. */
void ring_discard(const struct loaded_programs *programs, __u32 slot);
