#include "engine/privileged/ring.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "engine/privileged/loader.h"

/* A task that floods the ring must not keep its launcher from signals and time-outs. */
enum {
    EVENTS_PER_DRAIN = 4096
};

enum {
    PLACING_PAUSE_US = 50
};

/* 0 for none. On 6.1 even a look-up from user space would wait for a grace period. */
static __u32 ring_id(const struct loaded_programs *programs, __u32 slot)
{
    struct control arguments = {.slot = slot};
    return programs_control(programs, CONTROL_FIND_RING, &arguments) < 0 ? 0
                                                                         : (__u32)arguments.number;
}

static void reap_placer(struct ring *ring, int options)
{
    if (ring->placer > 0 && TEMP_FAILURE_RETRY(waitpid(ring->placer, NULL, options)) != 0)
        ring->placer = 0;
}

/* The update works at once but returns only after a grace period, which a child sits out. */
static int place(const struct loaded_programs *programs, __u32 slot, struct ring *ring)
{
    int rings = programs->maps[MAP_RINGS];
    ring->placer = slot < MAX_SANDBOXES ? fork() : -1;
    if (ring->placer == 0)
        _exit(bpf_map_update_elem(rings, &slot, &ring->fd, BPF_ANY) < 0);
    for (; ring->placer > 0; reap_placer(ring, WNOHANG)) {
        usleep(PLACING_PAUSE_US);
        if (ring_id(programs, slot))
            return 0;
    }
    return bpf_map_update_elem(rings, &slot, &ring->fd, BPF_ANY);
}

int ring_open(const struct loaded_programs *programs, __u32 slot, __u32 serial, struct ring *out,
              struct error *error)
{
    __u32 id = ring_id(programs, slot);
    AUTO_CLOSE int fd = id ? bpf_map_get_fd_by_id(id)
                           : bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, RING_BYTES, NULL);
    struct ring ring = {.fd = fd, .serial = serial};
    if (fd < 0 || (!id && place(programs, slot, &ring) < 0))
        return error_errno(error, "cannot get a ring for the sandbox's events");
    ring.fd = take_fd(&fd);
    *out = ring;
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
    reap_placer(ring, WNOHANG);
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

uint64_t ring_take_lost(const struct loaded_programs *programs, __u32 slot)
{
    struct control arguments = {.slot = slot};
    return programs_control(programs, CONTROL_TAKE_LOST, &arguments) < 0 ? 0 : arguments.number;
}

void ring_close(struct ring *ring)
{
    reap_placer(ring, 0);
    ring_buffer__free(TAKE_PTR(ring->reader));
    close_fd(&ring->fd);
}

void ring_discard(const struct loaded_programs *programs, __u32 slot)
{
    if (slot >= POOLED_RINGS)
        (void)bpf_map_delete_elem(programs->maps[MAP_RINGS], &slot);
}
