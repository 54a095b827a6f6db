#include "helper/clients.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "helper/serve.h"

struct client {
    pid_t server; /* the child that serves it */
    uid_t uid;
};

struct clients {
    int daemon;
    int child_signals;
    VECTOR(struct client) all;
};

static void reap(struct clients *clients)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        VECTOR_FOR_EACH (client, &clients->all)
            if (client->server == pid)
                *client = clients->all.items[--clients->all.count];
}

static int check_quota(const struct clients *clients, uid_t uid, const struct client_quota *quota,
                       struct error *error)
{
    unsigned held = 0;
    VECTOR_FOR_EACH (client, &clients->all)
        held += client->uid == uid;
    if (held >= quota->sandboxes_per_user)
        return error_set(error, EDQUOT,
                         "you have %u sandboxes running, which is the daemon's limit for one user",
                         held);
    if (clients->all.count >= MAX_SANDBOXES)
        return error_set(error, EDQUOT, "%d sandboxes are running, which is the limit",
                         MAX_SANDBOXES);
    return 0;
}

static int start_server(struct clients *clients, int launcher, const struct client_quota *quota,
                        struct error *error)
{
    uid_t uid = socket_peer(launcher).uid;
    int result = check_quota(clients, uid, quota, error);
    if (result < 0)
        return result;
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(error, "the daemon cannot start a helper");
    if (pid == 0) {
        /* The daemon learns that the parent has died only once no process holds this socket. */
        close_fd(&clients->daemon);
        close_fd(&clients->child_signals);
        serve_launcher(launcher, quota);
        _exit(0);
    }
    *VECTOR_PUSH(&clients->all) = (struct client){pid, uid};
    return 0;
}

/* Gives whether the daemon is still there. */
static bool take_client(struct clients *clients)
{
    AUTO(message_free) struct message message = {0};
    struct client_quota quota;
    if (message_receive(clients->daemon, &message) < 0 || message.type != HELPER_CLIENT ||
        message.body.length != sizeof(quota) || message.fd_count != 1)
        return false;
    memcpy(&quota, message.body.data, sizeof(quota));
    struct error error;
    int result = start_server(clients, message.fds[0], &quota, &error);
    /* The socket is new and the text short, so this cannot block. */
    if (result < 0)
        message_reply(message.fds[0], result, &error, NULL, -1);
    return true;
}

void clients_serve(int daemon)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    (void)sigprocmask(SIG_SETMASK, &blocked, NULL);
    struct clients clients = {.daemon = daemon,
                              .child_signals = signalfd(-1, &blocked, SFD_CLOEXEC)};
    for (bool goes_on = true; goes_on;) {
        struct pollfd waits[] = {{.fd = daemon, .events = POLLIN},
                                 {.fd = clients.child_signals, .events = POLLIN}};
        (void)poll(waits, ARRAY_SIZE(waits), -1);
        struct signalfd_siginfo ignored;
        if (waits[1].revents)
            (void)!read(clients.child_signals, &ignored, sizeof(ignored));
        reap(&clients);
        goes_on = !waits[0].revents || take_client(&clients);
    }
    close_fd(&clients.child_signals);
    free(clients.all.items);
}
