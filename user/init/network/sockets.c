#include "init/sockets.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "init/blocking_call.h"
#include "init/owned.h"

long sockets_make(struct caller *caller)
{
    const __u64 *arguments = caller->call.data.args;
    int type = (int)arguments[1];
    AUTO_CLOSE int fd = socket((int)arguments[0], type, (int)arguments[2]);
    if (fd < 0)
        return -errno;
    owned_add_network_socket(fd);
    /* Answered only after our copy is closed, so that the task's close is the last. */
    struct seccomp_notif_addfd gift = {.id = caller->call.id,
                                       .srcfd = (uint32_t)fd,
                                       .newfd_flags = type & SOCK_CLOEXEC ? O_CLOEXEC : 0};
    int number = ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    return number < 0 ? -errno : number;
}

static long connect_for(struct caller *caller, const struct task_socket *socket, struct peer *peer)
{
    int result = peer_check(caller, socket, OP_CONNECT, peer);
    if (result < 0)
        return result;
    AUTO(blocking_call_end)
    struct blocking_call blocking_call = blocking_call_begin(
        caller, socket->fd, 0, socket->family == AF_UNIX ? EAGAIN : EINPROGRESS);
    while (result == 0 && connect(socket->fd, &peer->any, peer->length) < 0) {
        result = errno == EINTR ? blocking_call_check(&blocking_call) : -errno;
        /* An abstract name may have changed hands while we waited. */
        if (result == 0 && socket->family == AF_UNIX && peer->file < 0)
            result = peer_check(caller, socket, OP_CONNECT, peer);
    }
    return result;
}

static long bind_for(const struct caller *caller, const struct task_socket *socket,
                     struct peer *name)
{
    if (socket->family == AF_UNIX)
        return peer_bind(caller, socket, name);
    int result = peer_check(caller, socket, OP_LISTEN, name);
    return result == 0 && bind(socket->fd, &name->any, name->length) < 0 ? -errno : result;
}

static long listen_for(const struct caller *caller, const struct task_socket *socket)
{
    if (!peer_is_own_socket(socket))
        return peer_refuse_outside_socket(caller, OP_LISTEN);
    return listen(socket->fd, (int)caller->call.data.args[1]) < 0 ? -errno : 0;
}

static int describe(struct task_socket *socket)
{
    socklen_t size = sizeof(int);
    return getsockopt(socket->fd, SOL_SOCKET, SO_DOMAIN, &socket->family, &size) < 0 ||
                   getsockopt(socket->fd, SOL_SOCKET, SO_TYPE, &socket->type, &size) < 0
               ? -errno
               : 0;
}

static bool is_unix_connection(const struct task_socket *socket)
{
    return socket->family == AF_UNIX &&
           (socket->type == SOCK_STREAM || socket->type == SOCK_SEQPACKET);
}

/*
 * A send on a unix connection goes to its one peer, so nothing in the task's memory needs a check.
 * If no other task can swap the descriptor either, the kernel may run the call, and the receiver's
 * SCM_CREDENTIALS then name the task. Init could name it only with CAP_SYS_ADMIN.
 */
static bool may_send_itself(const struct caller *caller)
{
    if (!caller_is_alone(caller))
        return false;
    /* Only a copy that is taken after that check is sure to be the socket that the kernel uses. */
    AUTO_CLOSE int fd = caller_copy_fd(caller, (int)caller->call.data.args[0]);
    struct task_socket socket = {.fd = fd};
    return fd >= 0 && describe(&socket) == 0 && is_unix_connection(&socket);
}

long sockets_use(struct caller *caller)
{
    const struct seccomp_data *call = &caller->call.data;
    AUTO_CLOSE int fd = caller_copy_fd(caller, (int)call->args[0]);
    struct task_socket socket = {.fd = fd};
    int result = fd < 0 ? fd : describe(&socket);
    if (result < 0)
        return result;
    if (call->nr == SYS_listen)
        return listen_for(caller, &socket);
    if (call->nr != SYS_connect && call->nr != SYS_bind)
        return is_unix_connection(&socket) && may_send_itself(caller)
                   ? CALLER_CONTINUE
                   : sockets_send(caller, &socket);
    AUTO(peer_release) struct peer peer;
    if ((result = peer_read(caller, call->args[1], call->args[2], &peer)) < 0)
        return result;
    return call->nr == SYS_bind ? bind_for(caller, &socket, &peer)
                                : connect_for(caller, &socket, &peer);
}
