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

static int open_unprivileged(const struct slot_record *record, struct helper **out,
                             struct error *error)
{
    int socket = helper_connect_to_daemon();
    int result = socket < 0 ? socket : helper_open_remote(socket, record, out, error);
    if (socket >= 0 && result != -EPROTONOSUPPORT)
        return result;
    if (socket < 0 && getenv("BPFSBX_SANDBOX"))
        return error_set(error, -socket,
                         "the bpf engine inside a sandbox needs the daemon, and %s (%s)",
                         socket == -ENOENT || socket == -ECONNREFUSED
                             ? "none is running"
                             : "the outer one needs --net unix:" DAEMON_SOCKET,
                         strerror(-socket));

    /* If sudo fails too, a daemon of another version is the cause to name. */
    struct error through_sudo;
    int helper = helper_start_with_sudo(&through_sudo);
    if (helper < 0 && socket < 0)
        return error_set(error, -helper,
                         "the bpf engine needs root, and %s; run as root, or as a user who may use "
                         "sudo, or have root start 'bpfsbx daemon', or leave out --engine bpf",
                         through_sudo.text);
    result = helper < 0 ? helper : helper_open_remote(helper, record, out, error);
    if (result == -EPROTONOSUPPORT)
        error_format(error, HELPER_PROGRAM " " HELPER_MISMATCH);
    return result;
}

/* Root in a host scope cannot load programs, but may ask the daemon as anyone may. */
static int ask_daemon_instead(int failure, const struct slot_record *record, struct helper **out,
                              struct error *error)
{
    int socket = record->uid == geteuid() ? helper_connect_to_daemon() : -1;
    return socket < 0 ? failure : helper_open_remote(socket, record, out, error);
}

int helper_open(const struct slot_record *record, struct helper **out, struct error *error)
{
    if (!account_is_privileged())
        return open_unprivileged(record, out, error);
    int result = helper_open_local(record, out, error);
    return result < 0 ? ask_daemon_instead(result, record, out, error) : 0;
}

int helper_open_if_ready(const struct slot_record *record, struct helper **out, struct error *error)
{
    bool is_root = account_is_privileged() && programs_may_load();
    if (!is_root && access(DAEMON_SOCKET, F_OK) < 0)
        return error_set(error, EPERM, "it needs root's capabilities, or the daemon");
    if (support_is_ruled_out())
        return error_set(error, EOPNOTSUPP, "BPF-LSM does not work on this kernel");
    int result = is_root ? helper_open_local(record, out, error)
                         : error_set(error, EPERM, "the daemon cannot be reached");
    return result < 0 ? ask_daemon_instead(result, record, out, error) : 0;
}
