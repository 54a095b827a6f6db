#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "engine/helper/helper.h"
#include "engine/privileged/pins.h"
#include "ipc/channel.h"

enum {
    MESSAGES_PER_DRAIN = 4096
};

struct remote_keeper {
    struct keeper base;
    struct message message;
};

static struct message *message_of(struct keeper *keeper)
{
    return &((struct remote_keeper *)keeper)->message;
}

/* Receives one message, and passes it on unless it is a reply. */
static int receive(struct keeper *keeper)
{
    struct message *message = message_of(keeper);
    const struct keeper_listener *listener = &keeper->listener;
    int result = channel_receive(keeper->fd, message);
    if (result < 0 || !listener->on_event)
        return result;
    const void *body = message->body.data;
    if (message->type == MESSAGE_EVENT)
        listener->on_event(listener->context, body, message->body.length);
    else if (message->type == MESSAGE_LOST && message->body.length == sizeof(uint64_t))
        listener->on_lost(listener->context, *(const uint64_t *)body);
    return 0;
}

/* `sent` is the result of sending the request. A refusal may have arrived even if that failed. */
static int await_reply(struct keeper *keeper, int sent, struct error *error)
{
    struct message *message = message_of(keeper);
    int result = sent == -ECONNRESET ? 0 : sent;
    while (result == 0 && (result = receive(keeper)) == 0 && message->type != MESSAGE_REPLY)
        continue;
    if (result < 0)
        return error_set(error, ECONNRESET, "the privileged part of bpfsbx went away: %s",
                         strerror(-result));
    return message_take_result(message, error);
}

static int ask(struct keeper *keeper, enum message_type type, const void *body, size_t length,
               struct error *error)
{
    return await_reply(keeper, channel_send(keeper->fd, type, body, length, NULL, 0), error);
}

static void read_result(struct keeper *keeper, void *out, size_t size)
{
    const struct buffer *body = &message_of(keeper)->body;
    if (body->length == size)
        memcpy(out, body->data, size);
}

static int remote_make_user_namespace(struct keeper *keeper, int *fd, struct error *error)
{
    int result = ask(keeper, MESSAGE_USER_NAMESPACE, NULL, 0, error);
    if (result < 0)
        return result;
    if (message_of(keeper)->fd_count != 1)
        return error_set(error, EPROTO, "the keeper sent no user namespace");
    *fd = take_fd(&message_of(keeper)->fds[0]);
    return 0;
}

static int remote_limit(struct keeper *keeper, enum cgroup_limit kind, uint64_t value,
                        struct error *error)
{
    struct limit_request request = {.kind = kind, .value = value};
    return ask(keeper, MESSAGE_LIMIT, &request, sizeof(request), error);
}

static int remote_install(struct keeper *keeper, struct compiled_plan *plan, struct error *error)
{
    int sent = channel_send_plan(keeper->fd, plan);
    plan_free(&plan);
    return await_reply(keeper, sent, error);
}

static int admit(struct keeper *keeper, pid_t pid, struct error *error)
{
    AUTO_CLOSE int process = pidfd_open(pid, 0);
    if (process < 0)
        return error_errno(error, "cannot name the command's process");
    return await_reply(keeper, channel_send(keeper->fd, MESSAGE_ADMIT, NULL, 0, &process, 1),
                       error);
}

/* As the launcher's own child, the command keeps the caller's terminal, session and limits. */
static pid_t remote_fork(struct keeper *keeper, bool wants_pid_namespace, struct error *error)
{
    (void)wants_pid_namespace;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int go = pair[0];
    AUTO_CLOSE int wait_for_go = pair[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(error, "cannot start a process");
    char byte = 0;
    if (pid == 0) {
        close_fd(&go);
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || write(wait_for_go, &byte, 1) != 1 ||
            TEMP_FAILURE_RETRY(read(wait_for_go, &byte, 1)) != 1)
            _exit(EXIT_REFUSED);
        return 0;
    }
    close_fd(&wait_for_go);
    int result = TEMP_FAILURE_RETRY(read(go, &byte, 1)) == 1
                     ? admit(keeper, pid, error)
                     : error_set(error, ECHILD, "the command's process ended before it began");
    if (result == 0 && write(go, &byte, 1) == 1)
        return pid;
    if (result == 0)
        result = error_errno(error, "cannot start the command");
    (void)kill(pid, SIGKILL);
    (void)waitpid(pid, NULL, 0);
    return result;
}

static int remote_drain(struct keeper *keeper)
{
    for (int count = 0; count < MESSAGES_PER_DRAIN; count++) {
        if (poll(&(struct pollfd){.fd = keeper->fd, .events = POLLIN}, 1, 0) <= 0)
            return 0;
        int result = receive(keeper);
        if (result < 0)
            return result;
    }
    return 1;
}

static void remote_free(struct keeper *keeper)
{
    close_fd(&keeper->fd);
    message_free(message_of(keeper));
    free(keeper);
}

static struct cell_outcome remote_close(struct keeper *keeper)
{
    struct cell_outcome outcome = {0};
    struct error ignored;
    if (ask(keeper, MESSAGE_END, NULL, 0, &ignored) == 0)
        read_result(keeper, &outcome, sizeof(outcome));
    remote_free(keeper);
    return outcome;
}

int keeper_open_remote(int socket, enum engine_kind kind, const struct slot_record *record,
                       struct keeper **out, struct error *error)
{
    static const struct keeper_methods methods = {
        remote_limit, remote_install, remote_make_user_namespace,
        remote_fork,  remote_drain,   remote_close};
    struct remote_keeper *remote = xcalloc(1, sizeof(*remote));
    remote->base = (struct keeper){.methods = &methods, .fd = socket};
    struct open_request request = {.kind = kind};
    (void)snprintf(request.build, sizeof(request.build), "%s", pins_id(KIND_BPF));
    memcpy(request.name, record->name, sizeof(request.name));
    memcpy(request.run_directory, record->run_directory, sizeof(request.run_directory));
    int result = ask(&remote->base, MESSAGE_OPEN, &request, sizeof(request), error);
    if (result < 0) {
        remote_free(&remote->base);
        return result;
    }
    struct open_reply reply = {0};
    read_result(&remote->base, &reply, sizeof(reply));
    remote->base.kind = reply.kind;
    remote->base.is_new = reply.is_new;
    *out = &remote->base;
    return 0;
}
