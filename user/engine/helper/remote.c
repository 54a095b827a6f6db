/* The launcher's side of a connection to bpfsbx-helper. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "engine/helper/helper.h"
#include "engine/privileged/pins.h"

enum {
    MESSAGES_PER_DRAIN = 4096
};

struct remote_helper {
    struct helper base;
    struct message message;
};

static struct message *message_of(struct helper *helper)
{
    return &((struct remote_helper *)helper)->message;
}

/* Receives one message, and passes it on unless it is a reply. */
static int receive(struct helper *helper)
{
    struct message *message = message_of(helper);
    const struct helper_listener *listener = &helper->listener;
    int result = message_receive(helper->fd, message);
    if (result < 0 || !listener->on_event)
        return result;
    const void *body = message->body.data;
    if (message->type == HELPER_EVENT)
        listener->on_event(listener->context, body, message->body.length);
    else if (message->type == HELPER_LOST && message->body.length == sizeof(uint64_t))
        listener->on_lost(listener->context, *(const uint64_t *)body);
    return 0;
}

/* `sent` is the result of sending the request. A refusal may have arrived even if that failed. */
static int await_reply(struct helper *helper, int sent, struct error *error)
{
    struct message *message = message_of(helper);
    int result = sent == -ECONNRESET ? 0 : sent;
    while (result == 0 && (result = receive(helper)) == 0 && message->type != MESSAGE_REPLY)
        continue;
    if (result == -EPROTONOSUPPORT)
        return error_set(error, EPROTONOSUPPORT, OTHER_VERSION);
    if (result < 0)
        return error_set(error, ECONNRESET, "the privileged part of bpfsbx went away: %s",
                         strerror(-result));
    return message_take_result(message, error);
}

static int ask(struct helper *helper, enum helper_message type, const void *body, size_t length,
               struct error *error)
{
    return await_reply(helper, message_send_struct(helper->fd, type, body, length, NULL, 0), error);
}

static void read_result(struct helper *helper, void *out, size_t size)
{
    const struct buffer *body = &message_of(helper)->body;
    if (body->length == size)
        memcpy(out, body->data, size);
}

static int remote_limit(struct helper *helper, enum cgroup_limit kind, uint64_t value,
                        struct error *error)
{
    struct limit_request request = {.kind = kind, .value = value};
    return ask(helper, HELPER_LIMIT, &request, sizeof(request), error);
}

static int remote_install(struct helper *helper, struct compiled_plan *plan, struct error *error)
{
    int sent = message_send_plan(helper->fd, plan);
    plan_free(&plan);
    return await_reply(helper, sent, error);
}

static int admit(struct helper *helper, pid_t pid, const struct inherited_files *files,
                 struct error *error)
{
    AUTO_CLOSE int process = pidfd_open(pid, 0);
    if (process < 0)
        return error_errno(error, "cannot name the command's process");
    struct admit_request request;
    int fds[1 + MAX_INHERITED] = {process};
    memcpy(request.rights, files->rights, sizeof(request.rights));
    memcpy(fds + 1, files->fds, files->count * sizeof(int));
    int sent = message_send_struct(helper->fd, HELPER_ADMIT, &request, sizeof(request), fds,
                                   1 + files->count);
    return await_reply(helper, sent, error);
}

/* As the launcher's own child, the command keeps the caller's terminal, session and limits. */
static pid_t remote_start(struct helper *helper, struct inherited_files *files, child_fn *run,
                          void *context, struct error *error)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int go = pair[0];
    AUTO_CLOSE int wait_for_go = pair[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(error, "cannot start a process");
    char byte = 0;
    /* The helper admits only a process that has no_new_privs, so the child sets that and waits. */
    if (pid == 0) {
        close_fd(&go);
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || write(wait_for_go, &byte, 1) != 1 ||
            TEMP_FAILURE_RETRY(read(wait_for_go, &byte, 1)) != 1)
            _exit(EXIT_REFUSED);
        _exit(run(context));
    }
    close_fd(&wait_for_go);
    int result = TEMP_FAILURE_RETRY(read(go, &byte, 1)) == 1
                     ? admit(helper, pid, files, error)
                     : error_set(error, ECHILD, "the command's process ended before it began");
    if (result == 0 && write(go, &byte, 1) == 1)
        return pid;
    if (result == 0)
        result = error_errno(error, "cannot start the command");
    (void)kill(pid, SIGKILL);
    (void)waitpid(pid, NULL, 0);
    return result;
}

static int remote_drain(struct helper *helper)
{
    for (int count = 0; count < MESSAGES_PER_DRAIN; count++) {
        if (poll(&(struct pollfd){.fd = helper->fd, .events = POLLIN}, 1, 0) <= 0)
            return 0;
        int result = receive(helper);
        if (result < 0)
            return result;
    }
    return 1;
}

static void remote_flush(struct helper *helper)
{
    struct error ignored;
    (void)ask(helper, HELPER_FLUSH, NULL, 0, &ignored);
}

static void remote_free(struct helper *helper)
{
    close_fd(&helper->fd);
    message_free(message_of(helper));
    free(helper);
}

static struct limit_counts remote_close(struct helper *helper)
{
    struct limit_counts outcome = {0};
    struct error ignored;
    if (ask(helper, HELPER_END, NULL, 0, &ignored) == 0)
        read_result(helper, &outcome, sizeof(outcome));
    remote_free(helper);
    return outcome;
}

int helper_open_remote(int socket, const struct slot_record *record, struct helper **out,
                       struct error *error)
{
    static const struct helper_methods methods = {remote_limit, remote_install, remote_start,
                                                  remote_drain, remote_flush,   remote_close};
    struct remote_helper *remote = xcalloc(1, sizeof(*remote));
    remote->base = (struct helper){.methods = &methods, .fd = socket};
    struct open_request request = {0};
    (void)snprintf(request.build, sizeof(request.build), "%s", pins_id());
    memcpy(request.name, record->name, sizeof(request.name));
    memcpy(request.run_directory, record->run_directory, sizeof(request.run_directory));
    int result = ask(&remote->base, HELPER_OPEN, &request, sizeof(request), error);
    if (result < 0) {
        remote_free(&remote->base);
        return result;
    }
    *out = &remote->base;
    return 0;
}
