#include "engine/helper/helper.h"

#include <string.h>
#include <sys/un.h>

#include "engine/helper/program.h"

int helper_connect_to_daemon(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = DAEMON_SOCKET};
    AUTO_CLOSE int daemon = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (daemon < 0 || connect(daemon, (void *)&address, sizeof(address)) < 0)
        return -errno;
    return socket_peer(daemon).uid == 0 ? take_fd(&daemon) : -EPERM;
}

static int open_unprivileged(enum engine_kind kind, const struct slot_record *record,
                             struct helper **out, struct error *error)
{
    int socket = helper_connect_to_daemon();
    int result = socket < 0 ? socket : helper_open_remote(socket, kind, record, out, error);
    if (socket >= 0 && result != -EPROTONOSUPPORT)
        return result;
    if (socket < 0 && getenv("BPFSBX_SANDBOX"))
        return error_set(error, -socket,
                         "a sandbox inside a sandbox needs the daemon, and the outer one needs "
                         "--net unix:" DAEMON_SOCKET " (%s)",
                         strerror(-socket));

    /* If sudo fails too, a daemon of another version is the cause to name. */
    struct error through_sudo;
    int helper = helper_start_with_sudo(socket < 0 ? error : &through_sudo);
    result = helper < 0 ? helper : helper_open_remote(helper, kind, record, out, error);
    if (result == -EPROTONOSUPPORT)
        error_format(error, HELPER_PROGRAM " " HELPER_MISMATCH);
    return result;
}

int helper_open(enum engine_kind kind, const struct slot_record *record, struct helper **out,
                struct error *error)
{
    if (!account_is_privileged())
        return open_unprivileged(kind, record, out, error);
    int result = helper_open_local(kind, record, out, error);
    /* Root in a host scope cannot load programs, but may ask the daemon as anyone may. */
    int socket = result < 0 && record->uid == 0 ? helper_connect_to_daemon() : -1;
    return socket < 0 ? result : helper_open_remote(socket, kind, record, out, error);
}
