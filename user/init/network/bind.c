/* bind(2). */
#include "base/alloc.h"
#include "init/network/destination.h"
#include "init/network/handlers.h"
#include "init/network/kept.h"
#include "init/network/listeners.h"
#include "init/network/unix_names.h"
#include "log/causes.h"

static bool is_outsiders(const struct task_socket *socket, struct endpoint local)
{
    local.address = destination_address(&local.address);
    enum listener listener = listener_at(socket->type, &local, 0);
    return listener != LISTENER_NONE && listener != LISTENER_OWN;
}

static bool covers_ipv4(const struct task_socket *socket, const struct endpoint *local)
{
    int is_ipv6_only = 0;
    (void)getsockopt(socket->fd, SOL_IPV6, IPV6_V6ONLY, &is_ipv6_only, &(socklen_t){sizeof(int)});
    return IN6_IS_ADDR_UNSPECIFIED(&local->address) && !is_ipv6_only;
}

/* With SO_REUSEPORT or SO_REUSEADDR, a second socket could take an outside service's traffic. */
static int check_port(const struct caller *caller, const struct task_socket *socket,
                      struct peer *name)
{
    /* The kernel takes this for AF_INET. */
    if (socket->family == AF_INET && name->any.sa_family == AF_UNSPEC)
        name->any.sa_family = AF_INET;
    struct endpoint local;
    int result = peer_endpoint(socket, name, &local);
    if (result < 0 || !local.port || caller_mode(caller)->audit)
        return result;
    if (socket->stand_in >= 0)
        return destination_refuse_datagrams(caller, OP_LISTEN, "UDP other than DNS");
    struct endpoint ipv4 = {address_from_ipv4(INADDR_ANY), local.port};
    if (!is_outsiders(socket, local) &&
        !(covers_ipv4(socket, &local) && is_outsiders(socket, ipv4)))
        return 0;
    /* Programs find a free port by trying bind(2), and most would get this error outside too. */
    AUTO_FREE char *target = xasprintf("port %u", local.port);
    struct decision decision = {
        .op = OP_LISTEN, .target = target, .reason = CAUSE_TEXT_OUTSIDE_PORT, .is_probe = true};
    return caller_decide(caller, decision, EADDRINUSE);
}

static int bind_once(const struct caller *caller, const struct task_socket *socket,
                     const struct peer *name)
{
    if (socket->family == AF_UNIX)
        return unix_bind(caller, socket, name);
    return bind(socket->fd, &name->any, name->length) < 0 ? -errno : 0;
}

static void note_bound(const struct task_socket *socket)
{
    HOLD_RECORDS;
    struct socket_record *record = records_find(socket->record.inode, socket->record.cookie);
    if (record)
        record->is_bound = true;
}

/* The address may be held only by the copy of a socket that a task has closed. */
static int bind_kept(const struct caller *caller, const struct task_socket *socket,
                     const struct peer *name)
{
    int result = bind_once(caller, socket, name);
    if (result == -EADDRINUSE && kept_sweep_now())
        result = bind_once(caller, socket, name);
    if (result == 0 && socket->family == AF_NETLINK)
        kept_release(socket);
    else if (result == 0)
        note_bound(socket);
    return result;
}

long handle_bind(struct caller *caller)
{
    AUTO_SOCKET struct task_socket socket;
    int result = task_socket_open(caller, &socket);
    if (result == SOCKET_NOT_KEPT)
        return task_socket_answer_unkept(caller, &socket, OP_LISTEN, EINVAL);
    struct peer name = PEER_INIT;
    if (result == 0)
        result = peer_read(caller, caller_argument(caller, 1), caller_argument(caller, 2), &name);
    if (result == 0 && socket.is_from_outside)
        result = task_socket_refuse(caller, OP_LISTEN);
    if (result == 0 && task_socket_is_internet(&socket))
        result = check_port(caller, &socket, &name);
    if (result < 0)
        return result;
    return caller_mode(caller)->can_copy_fds ? bind_once(caller, &socket, &name)
                                             : bind_kept(caller, &socket, &name);
}
