#include "daemon/clients.h"

#include <sys/stat.h>
#include <sys/un.h>

#include "daemon/containers/containers.h"
#include "engine/helper/program.h"
#include "engine/helper/protocol.h"

enum {
    PASS_SECONDS = 5 /* a helper that was stopped must not hold up the scopes' logs for good */
};

static int start_helper(struct clients *clients, struct error *error)
{
    close_fd(&clients->helper);
    int result = helper_program_run(HELPER_COMMAND_DAEMON, NULL, &clients->helper, error);
    if (result == 0)
        socket_set_timeout(clients->helper, PASS_SECONDS);
    return result;
}

int clients_listen_at(const char *path, mode_t mode, struct error *error)
{
    /* Renamed into place, so that a caller never finds the name missing. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof(address.sun_path), "%s.new", path);
    (void)unlink(address.sun_path);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (void *)&address, sizeof(address)) < 0 ||
        chmod(address.sun_path, mode) < 0 || listen(listener, SOMAXCONN) < 0 ||
        rename(address.sun_path, path) < 0)
        return error_errno(error, "cannot listen on %s", path);
    return take_fd(&listener);
}

int clients_listen(struct clients *out, struct error *error)
{
    int listener = clients_listen_at(DAEMON_SOCKET, 0666, error);
    if (listener < 0)
        return listener;
    *out = (struct clients){.is_listening = true, .listener = listener, .helper = -1};
    return start_helper(out, error);
}

static int pass(const struct clients *clients, int caller, const struct client_quota *quota)
{
    return message_send_struct(clients->helper, HELPER_CLIENT, quota, sizeof(*quota), &caller, 1);
}

void clients_accept(struct clients *clients, const struct containers *containers, unsigned per_user)
{
    AUTO_CLOSE int caller = accept4(clients->listener, NULL, NULL, SOCK_CLOEXEC);
    /* The helper would move the command out of the container's cgroup, and so out of its rules. */
    if (caller >= 0 && containers_may_hold(containers, socket_peer(caller).pid)) {
        message_reply(caller, -EPERM, &(struct error){"the daemon serves no bound container"}, NULL,
                      -1);
        return;
    }
    const struct client_quota quota = {.sandboxes_per_user = per_user};
    int result = caller < 0 ? 0 : pass(clients, caller, &quota);
    /* A new helper counts from zero, so one that is merely behind is not replaced. */
    bool is_gone = result == -ECONNRESET || clients->helper < 0;
    struct error error = {"the daemon's helper takes no more callers for now"};
    if (result < 0 && is_gone && (result = start_helper(clients, &error)) == 0)
        result = pass(clients, caller, &quota);
    /* The socket is new and the text short, so this cannot block. */
    if (result < 0)
        message_reply(caller, result, &error, NULL, -1);
}

void clients_renew_helper(struct clients *clients)
{
    if (clients->is_listening)
        close_fd(&clients->helper);
}
