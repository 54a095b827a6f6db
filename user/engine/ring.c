#include "engine/ring.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <poll.h>

#include "base/cleanup.h"
#include "engine/loader.h"

/* A task that floods the ring must not keep its launcher from signals and time-outs. */
enum {
    EVENTS_PER_DRAIN = 4096
};

int ring_open(const struct engine *engine, __u32 slot, __u32 serial, struct ring *out,
              struct error *error)
{
    int rings = engine->maps[MAP_RINGS];
    __u32 id;
    bool exists = bpf_map_lookup_elem(rings, &slot, &id) == 0;
    AUTO_CLOSE int fd =
        exists ? bpf_map_get_fd_by_id(id)
               : bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, EXTRA_RING_BYTES, NULL);
    if (fd < 0 || (!exists && bpf_map_update_elem(rings, &slot, &fd, BPF_ANY) < 0))
        return error_errno(error, "cannot get a ring for the sandbox's events");
    *out = (struct ring){.fd = take_fd(&fd), .serial = serial};
    return 0;
}

static int on_record(void *context, void *data, size_t size)
{
    struct ring *ring = context;
    const struct event *event = data;
    /* A holder that was killed leaves its events in the ring. */
    if (size >= sizeof(*event) && event->serial == ring->serial)
        ring->on_event(ring->context, event, size);
    return --ring->budget ? 0 : -EAGAIN;
}

bool ring_drain(struct ring *ring, event_fn *on_event, void *context)
{
    struct pollfd waiting = {.fd = ring->fd, .events = POLLIN};
    if (!ring->reader && poll(&waiting, 1, 0) > 0)
        ring->reader = ring_buffer__new(ring->fd, on_record, ring, NULL);
    if (!ring->reader)
        return false;
    ring->on_event = on_event;
    ring->context = context;
    ring->budget = EVENTS_PER_DRAIN;
    return ring_buffer__consume(ring->reader) == -EAGAIN;
}

uint64_t ring_take_lost(const struct engine *engine, __u32 slot)
{
    struct control arguments = {.slot = slot};
    return engine_control(engine, CONTROL_TAKE_LOST, &arguments) < 0 ? 0 : arguments.number;
}

void ring_close(struct ring *ring)
{
    ring_buffer__free(TAKE_PTR(ring->reader));
    close_fd(&ring->fd);
}

void ring_discard(const struct engine *engine, __u32 slot)
{
    if (slot >= POOLED_RINGS)
        (void)bpf_map_delete_elem(engine->maps[MAP_RINGS], &slot);
}
