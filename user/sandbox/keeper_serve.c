/* The root side of a keeper. It trusts nothing that the launcher sends. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/pins.h"
#include "sandbox/channel.h"
#include "sandbox/keeper.h"

/* Lets events gather, so that a busy task does not wake the keeper for each. */
enum {
    GATHER_MS = 5
};

struct service {
    int socket;
    struct ucred peer;
    struct cell cell;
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

static int serve_open(struct service *service, struct error *error)
{
    const struct open_request *request = (const void *)service->request.body.data;
    if (service->request.body.length != sizeof(*request) ||
        strncmp(request->build, pins_id(), sizeof(request->build)) != 0)
        return error_set(error, EPROTO, "the privileged part of bpfsbx is another version");
    struct slot_record record = {.uid = service->peer.uid, .gid = service->peer.gid};
    memcpy(record.name, request->name, sizeof(record.name) - 1);
    memcpy(record.run_directory, request->run_directory, sizeof(record.run_directory) - 1);
    if (!is_new_run_directory(record.run_directory))
        return malformed(error);
    int result = cell_open(&record, &service->cell, error);
    service->is_open = result == 0;
    return result;
}

static int serve_limit(struct service *service, struct error *error)
{
    const struct limit_request *request = (const void *)service->request.body.data;
    if (service->request.body.length != sizeof(*request) || request->kind >= LIMIT_COUNT)
        return malformed(error);
    return cell_limit(&service->cell, (enum cgroup_limit)request->kind, request->value, error);
}

static int serve_install(struct service *service, struct error *error)
{
    struct compiled_plan *plan = service->cell.plan ? NULL : message_take_plan(&service->request);
    return plan ? cell_install(&service->cell, plan, error) : malformed(error);
}

/* A number after a label in a file of /proc, or -1. */
static long read_field(const char *path, const char *label)
{
    AUTO_BUFFER struct buffer text = {0};
    (void)file_read_at(AT_FDCWD, path, 1 << 20, &text);
    const char *found = strstr(buffer_text(&text), label);
    return found ? strtol(found + strlen(label), NULL, 10) : -1;
}

static int serve_admit(struct service *service, struct error *error)
{
    if (service->request.fd_count != 1 || !service->cell.plan || service->has_admitted)
        return malformed(error);
    int process = service->request.fds[0];
    AUTO_FREE char *information = xasprintf("/proc/self/fdinfo/%d", process);
    long pid = read_field(information, "\nPid:");
    AUTO_FREE char *status = xasprintf("/proc/%ld/status", pid);
    if (pid <= 0 || read_field(status, "\nPPid:") != service->peer.pid ||
        read_field(status, "\nUid:") != service->peer.uid)
        return error_set(error, EPERM, "the command's process is not the caller's child");

    AUTO_FREE char *number = xasprintf("%ld", pid);
    int result = cell_limit_core_dumps(&service->cell, (pid_t)pid, error);
    if (result < 0)
        return result;
    service->has_admitted = true;
    result = file_write_at(service->cell.cgroup, "cgroup.procs", number);
    if (result < 0 || pidfd_send_signal(process, 0, NULL, 0) < 0)
        return error_set(error, ESRCH, "cannot move the command into its cgroup: %s",
                         strerror(result < 0 ? -result : errno));
    return 0;
}

static void queue_event(void *context, const struct event *event, size_t size)
{
    channel_queue(&((struct service *)context)->queue, MESSAGE_EVENT, event, size);
}

/* Gives whether more events may be waiting. */
static bool forward_events(struct service *service)
{
    bool has_more = ring_drain(&service->cell.ring, queue_event, service);
    uint64_t lost = cell_take_lost(&service->cell);
    if (lost)
        channel_queue(&service->queue, MESSAGE_LOST, &lost, sizeof(lost));
    (void)channel_flush(service->socket, &service->queue);
    return has_more;
}

static void reply(const struct service *service, int result, const void *body, size_t length)
{
    int32_t code = -result;
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_add(&bytes, &code, sizeof(code));
    buffer_add(&bytes, body, length);
    (void)channel_send(service->socket, MESSAGE_REPLY, bytes.data, bytes.length, NULL, 0);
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
    case MESSAGE_ADMIT:
        return serve_admit(service, error);
    default:
        return malformed(error);
    }
}

/* Gives whether to go on. */
static bool serve_request(struct service *service)
{
    if (channel_receive(service->socket, &service->request) < 0 ||
        service->request.type == MESSAGE_END)
        return false;
    struct error error = {""};
    int result = dispatch(service, &error);
    reply(service, result, error.text, result < 0 ? strlen(error.text) : 0);
    return service->is_open && result != -EPROTO;
}

void keeper_serve(int socket)
{
    struct service service = {.socket = socket};
    socklen_t size = sizeof(service.peer);
    bool goes_on = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &service.peer, &size) == 0 &&
                   serve_request(&service);
    for (bool is_gathering = false; goes_on;) {
        struct pollfd waits[] = {{.fd = socket, .events = POLLIN},
                                 {.fd = service.cell.ring.fd, .events = POLLIN}};
        (void)poll(waits, is_gathering ? 1 : 2, is_gathering ? GATHER_MS : -1);
        is_gathering = waits[1].revents && !forward_events(&service);
        if (waits[0].revents)
            goes_on = serve_request(&service);
    }
    if (service.is_open) {
        struct cell_outcome outcome = cell_end(&service.cell);
        while (forward_events(&service))
            continue;
        cell_close(&service.cell);
        reply(&service, 0, &outcome, sizeof(outcome));
    }
    buffer_free(&service.queue);
    message_free(&service.request);
}
