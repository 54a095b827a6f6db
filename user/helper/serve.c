/* The root side of a helper. It trusts nothing that the launcher sends. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/helper/helper.h"
#include "engine/helper/protocol.h"
#include "engine/landlock/landlock.h"
#include "helper/caller_cgroup.h"

enum {
    REQUEST_SECONDS = 30
};

struct service {
    int socket;
    struct ucred peer;
    const struct helper_quota *quota;
    struct resources resources;
    struct caller_cgroup caller_cgroup;
    struct buffer result;
    int result_fd;
    bool is_open;
    bool has_admitted;
    struct buffer queue;
    struct message request;
};

static int malformed(struct error *error)
{
    return error_set(error, EPROTO, "the keeper got a request that it does not understand");
}

/* It is removed at the end with the user's rights, so it must be a new name of the usual form. */
static bool is_new_run_directory(const char *path)
{
    const char *name = path + strlen(RUN_DIRECTORY_PREFIX);
    struct stat status;
    return text_starts_with(path, RUN_DIRECTORY_PREFIX) && !strchr(name, '/') &&
           lstat(path, &status) < 0 && errno == ENOENT;
}

static int choose_kind(const struct service *service, enum engine_kind *kind, struct error *error)
{
    bool is_fixed = service->quota && service->quota->kind == KIND_BPF;
    if ((is_fixed || *service->caller_cgroup.outer_cgroup) && *kind == KIND_LANDLOCK)
        return error_set(error, EOPNOTSUPP,
                         "the daemon gives only the bpf engine here: there are host scopes, this "
                         "is a nested sandbox, or user namespaces are switched off");
    if (is_fixed || *service->caller_cgroup.outer_cgroup)
        *kind = KIND_BPF;
    return 0;
}

static int serve_open(struct service *service, struct error *error)
{
    struct slot_record record = {.uid = service->peer.uid, .gid = service->peer.gid};
    enum engine_kind kind;
    int result = message_read_open(&service->request, &record, &kind, error);
    if (result < 0)
        return result;
    if (!is_new_run_directory(record.run_directory))
        return malformed(error);
    if ((result = caller_cgroup_read(service->peer.pid, &service->caller_cgroup, error)) < 0 ||
        (result = choose_kind(service, &kind, error)) < 0)
        return result;
    memcpy(record.outer_cgroup, service->caller_cgroup.outer_cgroup, sizeof(record.outer_cgroup));
    if ((result = resources_open(kind, &record, &service->resources, error)) < 0)
        return result;
    /* Whoever may use sudo could have left their cgroup anyway. */
    if (service->quota && (result = caller_cgroup_carry_over(&service->caller_cgroup,
                                                             &service->resources, error)) < 0) {
        resources_close(&service->resources);
        return result;
    }
    service->resources.has_quota = service->quota != NULL;
    service->is_open = true;
    struct open_reply reply = {service->resources.programs.kind,
                               service->resources.programs.is_new};
    buffer_add(&service->result, &reply, sizeof(reply));
    return 0;
}

static int serve_user_namespace(struct service *service, struct error *error)
{
    if (service->resources.programs.kind != KIND_LANDLOCK || service->has_admitted)
        return malformed(error);
    service->result_fd = landlock_make_user_namespace(service->peer.uid, service->peer.gid, error);
    return service->result_fd < 0 ? service->result_fd : 0;
}

static int serve_limit(struct service *service, struct error *error)
{
    struct limit_request request;
    if (!message_read_limit(&service->request, &request))
        return malformed(error);
    uint64_t bound = service->quota ? service->caller_cgroup.limits[request.kind] : 0;
    if (bound && request.value >= bound)
        return 0;
    return resources_limit(&service->resources, (enum cgroup_limit)request.kind, request.value,
                           error);
}

static int serve_install(struct service *service, struct error *error)
{
    struct compiled_plan *plan = message_take_plan(&service->request);
    return plan ? resources_install(&service->resources, plan, error) : malformed(error);
}

/* A number after a label in a file of /proc, or -1. */
static long read_field(const char *path, const char *label)
{
    AUTO_BUFFER struct buffer text = {0};
    (void)file_read_at(AT_FDCWD, path, 1 << 20, &text);
    const char *found = strstr(buffer_text(&text), label);
    return found ? strtol(found + strlen(label), NULL, 10) : -1;
}

/* A plan is the caller's to write, so it must never bind a setuid program such as sudo. */
static bool is_callers_own_for_good(const struct ucred *peer, long pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%ld/status", pid);
    AUTO_FREE char *ids =
        xasprintf("\nUid:\t%u\t%u\t%u\t%u\nGid:\t%u\t%u\t%u\t%u\n", peer->uid, peer->uid, peer->uid,
                  peer->uid, peer->gid, peer->gid, peer->gid, peer->gid);
    /* In this order, since the flag is what keeps the ids from changing afterwards. */
    AUTO_BUFFER struct buffer status = {0};
    return read_field(path, "\nNoNewPrivs:") == 1 && read_field(path, "\nThreads:") == 1 &&
           read_field(path, "\nPPid:") == peer->pid &&
           file_read_at(AT_FDCWD, path, 1 << 20, &status) == 0 && strstr(buffer_text(&status), ids);
}

static int serve_admit(struct service *service, struct error *error)
{
    if (service->request.fd_count != 1 || !service->resources.plan || service->has_admitted)
        return malformed(error);
    int process = service->request.fds[0];
    AUTO_FREE char *information = xasprintf("/proc/self/fdinfo/%d", process);
    long pid = read_field(information, "\nPid:");
    if (pid <= 0 || !is_callers_own_for_good(&service->peer, pid))
        return error_set(error, EPERM,
                         "the command's process is not the caller's child, with the caller's ids "
                         "and no way to gain others");
    if (!caller_cgroup_holds(&service->caller_cgroup, (pid_t)pid))
        return error_set(error, EPERM, "the command's process is not where its caller was");

    AUTO_FREE char *number = xasprintf("%ld", pid);
    int result = resources_limit_core_dumps(&service->resources, (pid_t)pid, error);
    if (result < 0)
        return result;
    service->has_admitted = true;
    result = file_write_at(service->resources.cgroup, "cgroup.procs", number);
    if (result < 0 || pidfd_send_signal(process, 0, NULL, 0) < 0)
        return error_set(error, ESRCH, "cannot move the command into its cgroup: %s",
                         strerror(result < 0 ? -result : errno));
    return 0;
}

static void queue_struct(struct buffer *queue, enum helper_message type, const void *body,
                         size_t size)
{
    size_t mark = message_begin(queue, (uint16_t)type);
    buffer_add(queue, body, size);
    message_end(queue, mark);
}

static void queue_event(void *context, const struct event *event, size_t size)
{
    queue_struct(&((struct service *)context)->queue, MESSAGE_EVENT, event, size);
}

/* Gives whether more events may be waiting. */
static bool forward_events(struct service *service)
{
    bool has_more = ring_drain(&service->resources.ring, queue_event, service);
    uint64_t lost = ring_take_lost(&service->resources.programs, service->resources.slot);
    if (lost)
        queue_struct(&service->queue, MESSAGE_LOST, &lost, sizeof(lost));
    (void)message_flush(service->socket, &service->queue);
    return has_more;
}

static int dispatch(struct service *service, struct error *error)
{
    uint32_t type = service->request.type;
    if (!service->is_open)
        return type == MESSAGE_OPEN ? serve_open(service, error) : malformed(error);
    switch (type) {
    case MESSAGE_LIMIT:
        return serve_limit(service, error);
    case MESSAGE_INSTALL:
        return serve_install(service, error);
    case MESSAGE_USER_NAMESPACE:
        return serve_user_namespace(service, error);
    case MESSAGE_ADMIT:
        return serve_admit(service, error);
    default:
        return malformed(error);
    }
}

/* Gives whether to go on. */
static bool serve_request(struct service *service)
{
    int received = message_receive(service->socket, &service->request);
    if (received == -EPROTONOSUPPORT)
        message_refuse_version(service->socket, OTHER_VERSION);
    if (received < 0 || service->request.type == MESSAGE_END)
        return false;
    struct error error = {""};
    int result = dispatch(service, &error);
    message_reply(service->socket, result, &error, &service->result, service->result_fd);
    buffer_truncate(&service->result, 0);
    close_fd(&service->result_fd);
    return service->is_open && result != -EPROTO;
}

void helper_serve(int socket, const struct helper_quota *quota)
{
    struct service service = {
        .socket = socket, .peer = socket_peer(socket), .quota = quota, .result_fd = -1};
    socket_set_timeout(socket, REQUEST_SECONDS);
    bool goes_on = service.peer.pid > 0 && serve_request(&service);
    /* A launcher that was stopped with its command may stay so for long. */
    socket_set_timeout(socket, 0);
    for (bool is_gathering = false; goes_on;) {
        struct pollfd waits[] = {{.fd = socket, .events = POLLIN},
                                 {.fd = service.resources.ring.fd, .events = POLLIN}};
        (void)poll(waits, is_gathering ? 1 : 2, is_gathering ? RING_GATHER_MS : -1);
        is_gathering = waits[1].revents && !forward_events(&service);
        if (waits[0].revents)
            goes_on = serve_request(&service);
    }
    if (service.is_open) {
        struct limit_counts outcome = resources_end(&service.resources);
        while (forward_events(&service))
            continue;
        struct slot slot;
        outcome.has_other_tmp =
            programs_read_slot(&service.resources.programs, service.resources.slot, &slot) == 0 &&
            access(slot.record.run_directory, F_OK) < 0;
        resources_close(&service.resources);
        buffer_add(&service.result, &outcome, sizeof(outcome));
        message_reply(socket, 0, NULL, &service.result, -1);
    }
    caller_cgroup_free(&service.caller_cgroup);
    buffer_free(&service.result);
    buffer_free(&service.queue);
    message_free(&service.request);
}
