#include "engine/bpf/decode.h"

#include <string.h>

#include "base/socket_kind.h"
#include "base/text.h"
#include "log/causes.h"
#include "log/probe.h"

_Static_assert((int)EVENT_READ == (int)OP_READ && (int)EVENT_ATTR == (int)OP_ATTR &&
                   (int)EVENT_SOCKET == (int)OP_SOCKET && (int)EVENT_SYSTEM == (int)OP_SYSTEM,
               "an event's op is the log's");

#define NANOSECONDS UINT64_C(1000000000)

static const char *const subject_names[] = {
    [SUBJECT_OUTSIDE_SOCKET] = "socket from outside",
    [SUBJECT_MESSAGE_QUEUE] = "outside message queue",
    [SUBJECT_KEYRING] = "keyring",
    [SUBJECT_BPF] = "bpf",
    [SUBJECT_PERF] = "perf_event_open",
    [SUBJECT_USER_NAMESPACE] = "user namespace",
    [SUBJECT_MOUNT] = "mount",
    [SUBJECT_MODULE] = "kernel module",
    [SUBJECT_IO_URING] = "io_uring",
    [SUBJECT_KERNEL_LOG] = "kernel log",
    [SUBJECT_CGROUP] = "clone into a cgroup",
    [SUBJECT_CONTROL_SOCKET] = "bpfsbx's control socket",
    [SUBJECT_CORE_LIMIT] = "core dump limit",
    [SUBJECT_IP_OPTIONS] = "packet with IP options",
    [SUBJECT_QUOTA] = "one more IPC object or SIGIO source",
};
_Static_assert(ARRAY_SIZE(subject_names) == SUBJECT_COUNT, "the last subject has a name");

static const char *const cause_texts[] = {
    [CAUSE_RULES] = NULL,
    [CAUSE_TOO_DEEP] = "too deep to judge",
    [CAUSE_UNREACHABLE] = CAUSE_TEXT_UNREACHABLE,
    [CAUSE_KERNEL_FILES] = CAUSE_TEXT_KERNEL_FILES,
    [CAUSE_OUTSIDE_PROCESS] = CAUSE_TEXT_OUTSIDE_PROCESS,
    [CAUSE_NEVER] = CAUSE_TEXT_NEVER,
    [CAUSE_MOVE] = CAUSE_TEXT_MOVE,
    [CAUSE_NO_LISTENER] = CAUSE_TEXT_NO_LISTENER,
};
_Static_assert(ARRAY_SIZE(cause_texts) == CAUSE_COUNT, "every cause has a text");

/* For the refusals whose target alone does not say why. */
static const char *const subject_reasons[SUBJECT_COUNT] = {
    [SUBJECT_PROCESS] = CAUSE_TEXT_PROCESS,
    [SUBJECT_SOCKET_KIND] = CAUSE_TEXT_SOCKET_KIND,
    [SUBJECT_OUTSIDE_PORT] = CAUSE_TEXT_OUTSIDE_PORT,
    [SUBJECT_IP_OPTIONS] = CAUSE_TEXT_IP_OPTIONS,
    [SUBJECT_QUOTA] = "the sandbox holds too many temporary entries, links and IPC objects",
};

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * NANOSECONDS + (uint64_t)time.tv_nsec;
}

/* One reading of the clocks serves all the events that happened before it. */
static struct timespec wall_time(struct decoder *decoder, uint64_t boot_ns)
{
    if (boot_ns >= decoder->clocks.boot_ns) {
        decoder->clocks.wall_ns = read_clock(CLOCK_REALTIME);
        decoder->clocks.boot_ns = read_clock(CLOCK_BOOTTIME);
    }
    uint64_t ns = decoder->clocks.wall_ns - decoder->clocks.boot_ns + boot_ns;
    return (struct timespec){.tv_sec = (time_t)(ns / NANOSECONDS),
                             .tv_nsec = (long)(ns % NANOSECONDS)};
}

static void decode_other(struct buffer *target, const struct event *event)
{
    if (event->subject == SUBJECT_PROCESS)
        buffer_printf(target, "pid:%u", event->number);
    else if (event->subject == SUBJECT_SOCKET_KIND)
        socket_kind_describe(target, event->number >> 24, event->number >> 16 & 0xff,
                             event->number & 0xffff);
    else if (event->subject == SUBJECT_IOCTL)
        buffer_printf(target, "ioctl %#x", event->number);
    else if (event->subject == SUBJECT_OUTSIDE_PORT)
        buffer_printf(target, "port %u", event->number);
    else if (event->subject == SUBJECT_CAPABILITY)
        buffer_printf(target, "capability %u", event->number);
    else if (event->subject == SUBJECT_SYSV_IPC)
        buffer_printf(target, "outside System V IPC object %u", event->number);
    else
        buffer_add_text(target, subject_names[event->subject]);
}

static bool lists_processes(const struct event *event, const char *comm)
{
    return (event->cause == CAUSE_OUTSIDE_PROCESS || event->op == EVENT_PTRACE) &&
           is_process_lister(comm);
}

void decoder_reset(struct decoder *decoder)
{
    /* Not buffer_truncate: these bytes need no wiping, and each use adds to them first. */
    decoder->paths[0].length = decoder->paths[1].length = decoder->remedy.length = 0;
}

const char *decoder_remedy(const struct decoder *decoder)
{
    return decoder->remedy.length ? decoder->remedy.data : NULL;
}

bool decode_event(struct decoder *decoder, const struct event *event, size_t size,
                  struct decision *out)
{
    if (size < sizeof(*event) ||
        size - sizeof(*event) < (size_t)event->text_length[0] + event->text_length[1] ||
        event->op >= OP_COUNT || event->subject >= SUBJECT_COUNT || event->cause >= CAUSE_COUNT)
        return false;
    decoder_reset(decoder);
    memcpy(decoder->comm, event->comm, sizeof(event->comm));

    enum verdict refusal = event->is_audit ? VERDICT_WOULD_DENY : VERDICT_DENY;
    const char *reason = event->cause ? cause_texts[event->cause] : subject_reasons[event->subject];
    *out = (struct decision){
        .time = wall_time(decoder, event->boot_ns),
        .verdict = event->refused ? refusal : VERDICT_ALLOW,
        .op = event->op,
        .rule = "default",
        .reason = event->refused ? reason : NULL,
        .is_probe = event->facts[0] & FACT_PROBE || event->cause == CAUSE_NO_LISTENER ||
                    lists_processes(event, decoder->comm),
        .is_truncation = event->facts[0] & FACT_TRUNCATION,
        .pid = event->pid,
        .uid = event->uid,
        .reaper = event->reaper,
        .comm = event->pid ? decoder->comm : NULL,
    };
    if (event->subject == SUBJECT_FILE)
        decode_file(decoder, event, out);
    else if (event->subject == SUBJECT_ADDRESS)
        decode_address(decoder, event, out);
    else if (event->subject == SUBJECT_ABSTRACT_SOCKET)
        decode_abstract(decoder, event, out);
    else
        decode_other(&decoder->paths[0], event);
    if (!out->target)
        out->target = buffer_text(&decoder->paths[0]);
    out->remedy = decoder_remedy(decoder);
    return true;
}

void decoder_free(struct decoder *decoder)
{
    buffer_free(&decoder->paths[0]);
    buffer_free(&decoder->paths[1]);
    buffer_free(&decoder->remedy);
}
