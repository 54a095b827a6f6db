#include "engine/privileged/ring.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "engine/privileged/bpf_call.h"

/* A task that floods the ring must not keep its launcher from signals and time-outs. */
enum {
    EVENTS_PER_DRAIN = 4096
};

enum {
    PLACING_PAUSE_US = 50
};

/* On 6.1, BPF_MAP_LOOKUP_ELEM would wait for an RCU grace period. */
__u32 ring_id(const struct loaded_programs *programs, __u32 slot)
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

/* The update takes effect at once but returns only after a grace period, so a child makes it. */
static int place(const struct loaded_programs *programs, __u32 slot, struct ring *ring)
{
    int rings = programs->maps[MAP_RINGS];
    ring->placer = slot < MAX_SANDBOXES || slot >= FIRST_CONTAINER_SLOT ? fork() : -1;
    if (ring->placer == 0)
        _exit(map_update(rings, &slot, &ring->fd, BPF_ANY) < 0);
    for (; ring->placer > 0; reap_placer(ring, WNOHANG)) {
        usleep(PLACING_PAUSE_US);
        if (ring_id(programs, slot))
            return 0;
    }
    return map_update(rings, &slot, &ring->fd, BPF_ANY);
}

int ring_open(const struct loaded_programs *programs, __u32 slot, __u32 serial, struct ring *out,
              struct error *error)
{
    __u32 id = ring_id(programs, slot);
    AUTO_CLOSE int fd = id ? map_open_by_id(id) : map_create_ring(RING_BYTES);
    struct ring ring = {.fd = fd, .serial = serial};
    if (fd < 0 || (!id && place(programs, slot, &ring) < 0))
        return error_errno(error, "cannot get a ring for the sandbox's events");
    ring.fd = take_fd(&fd);
    *out = ring;
    return 0;
}

/* The kernel maps the data twice in a row, so that a record which wraps can be read in one piece.
 */
static size_t producer_bytes(void)
{
    return (size_t)getpagesize() + 2 * (size_t)RING_BYTES;
}

static void unmap(struct ring *ring)
{
    if (ring->consumer)
        (void)munmap(TAKE_PTR(ring->consumer), (size_t)getpagesize());
    if (ring->producer)
        (void)munmap(TAKE_PTR(ring->producer), producer_bytes());
}

static void *map_pages(int fd, size_t bytes, int protection, off_t offset)
{
    void *pages = mmap(NULL, bytes, protection, MAP_SHARED, fd, offset);
    if (pages == MAP_FAILED)
        return NULL;
    /* The daemon's unprivileged children must not be able to move the reader's position. */
    (void)madvise(pages, bytes, MADV_DONTFORK);
    return pages;
}

static bool map_if_used(struct ring *ring)
{
    if (ring->producer || poll(&(struct pollfd){.fd = ring->fd, .events = POLLIN}, 1, 0) <= 0)
        return ring->producer;
    ring->consumer = map_pages(ring->fd, (size_t)getpagesize(), PROT_READ | PROT_WRITE, 0);
    ring->producer = map_pages(ring->fd, producer_bytes(), PROT_READ, getpagesize());
    if (!ring->consumer || !ring->producer)
        unmap(ring);
    return ring->producer;
}

/* Each record is a header with its length and flags, then an event padded to eight bytes. */
bool ring_drain(struct ring *ring, event_fn *on_event, void *context)
{
    reap_placer(ring, WNOHANG);
    if (!map_if_used(ring))
        return false;
    const char *data = (const char *)ring->producer + getpagesize();
    uint64_t position = __atomic_load_n(ring->consumer, __ATOMIC_ACQUIRE);
    for (int count = 0; count < EVENTS_PER_DRAIN; count++) {
        if (position >= __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE))
            return false;
        const char *record = data + position % RING_BYTES;
        uint32_t header = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);
        if (header & BPF_RINGBUF_BUSY_BIT)
            return false;
        uint32_t size = header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;
        const struct event *event = (const void *)(record + BPF_RINGBUF_HDR_SZ);
        if (!(header & BPF_RINGBUF_DISCARD_BIT) && size >= sizeof(*event) &&
            event->serial == ring->serial)
            on_event(context, event, size);
        position += (BPF_RINGBUF_HDR_SZ + size + 7) & ~7U;
        /* A full barrier: the kernel wakes a reader only if it sees that the reader has caught up.
         */
        __atomic_store_n(ring->consumer, position, __ATOMIC_SEQ_CST);
    }
    return true;
}

uint64_t ring_take_lost(const struct loaded_programs *programs, __u32 slot)
{
    struct control arguments = {.slot = slot};
    return programs_control(programs, CONTROL_TAKE_LOST, &arguments) < 0 ? 0 : arguments.number;
}

void ring_close(struct ring *ring)
{
    reap_placer(ring, 0);
    unmap(ring);
    close_fd(&ring->fd);
}

void ring_discard(const struct loaded_programs *programs, __u32 slot)
{
    if (slot >= POOLED_RINGS)
        (void)map_delete(programs->maps[MAP_RINGS], &slot);
}
