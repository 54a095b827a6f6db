#include "daemon/clients.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "engine/helper/helper.h"
#include "ipc/message.h"

int clients_listen(struct clients *out, struct error *error)
{
    /* Renamed into place, so that a caller never finds the name missing. */
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = DAEMON_SOCKET ".new"};
    (void)unlink(address.sun_path);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (void *)&address, sizeof(address)) < 0 ||
        chmod(address.sun_path, 0666) < 0 || listen(listener, SOMAXCONN) < 0 ||
        rename(address.sun_path, DAEMON_SOCKET) < 0)
        return error_errno(error, "cannot listen on " DAEMON_SOCKET);
    out->listener = take_fd(&listener);
    return 0;
}

static _Noreturn void become_helper(int caller, enum engine_kind kind)
{
    sigset_t none;
    sigemptyset(&none);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < STDIO_COUNT; fd++)
        (void)dup2(nothing, fd);
    /* Above all the daemon's lock and its gateways' channels must not live on here. */
    if (setsid() < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
        dup2(caller, STDIO_COUNT) < 0 || close_range(STDIO_COUNT + 1, ~0U, 0) < 0)
        _exit(EXIT_REFUSED);
    helper_serve(STDIO_COUNT, &(struct helper_quota){.kind = kind});
    _exit(0);
}

static struct client *find_place(struct clients *clients, uid_t uid, unsigned per_user,
                                 struct error *error)
{
    struct client *place = NULL;
    unsigned held = 0;
    for (struct client *client = clients->all; client < clients->all + MAX_SANDBOXES; client++) {
        held += client->helper && client->uid == uid;
        if (!client->helper && !place)
            place = client;
    }
    if (held >= per_user)
        error_format(
            error, "you have %u sandboxes running, which is the daemon's limit for one user", held);
    else if (!place)
        error_format(error, "%d sandboxes are running, which is the limit", MAX_SANDBOXES);
    return held < per_user ? place : NULL;
}

void clients_accept(struct clients *clients, unsigned per_user, enum engine_kind kind)
{
    AUTO_CLOSE int caller = accept4(clients->listener, NULL, NULL, SOCK_CLOEXEC);
    if (caller < 0)
        return;
    clients_reap(clients);
    struct error error;
    uid_t uid = socket_peer(caller).uid;
    struct client *place = find_place(clients, uid, per_user, &error);
    if (place) {
        *place = (struct client){.uid = uid};
        pid_t pid = fork();
        if (pid == 0)
            become_helper(caller, kind);
        if (pid > 0) {
            place->helper = pid;
            return;
        }
        error_format_errno(&error, "the daemon cannot start a keeper");
    }
    /* The socket is new and the text short, so this cannot block. */
    message_reply(caller, -EDQUOT, &error, NULL, -1);
}

void clients_reap(struct clients *clients)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (size_t i = 0; i < MAX_SANDBOXES; i++)
            if (clients->all[i].helper == pid)
                clients->all[i] = (struct client){0};
}
