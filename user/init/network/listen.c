/* listen(2) and accept(2): other machines reach only the ports that the policy lists. */
#include <fcntl.h>
#include <net/if.h>
#include <string.h>

#include "init/blocking_call.h"
#include "init/network/destination.h"
#include "init/network/handlers.h"
#include "init/network/kept.h"
#include "policy/net_verdict.h"

#define LOOPBACK_DEVICE "lo"

/* Any user may tie a socket to a device, but only CAP_NET_RAW can undo that. */
static int tie_to_loopback(const struct caller *caller, int socket, uint16_t port)
{
    char device[IFNAMSIZ] = "";
    if (setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, LOOPBACK_DEVICE, sizeof(LOOPBACK_DEVICE)) ==
            0 ||
        (getsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, device, &(socklen_t){IFNAMSIZ}) == 0 &&
         !strcmp(device, LOOPBACK_DEVICE)))
        return 0;
    AUTO_FREE char *target = xasprintf("port %u", port);
    AUTO_FREE char *remedy = xasprintf("--listen %u", port);
    struct decision decision = {.op = OP_LISTEN,
                                .target = target,
                                .reason = "the socket is tied to a network interface",
                                .remedy = remedy};
    return caller_decide(caller, decision, EPERM);
}

static int confine(const struct caller *caller, int socket)
{
    struct endpoint local = socket_local_end(socket);
    if (caller_mode(caller)->audit || is_loopback(&local.address) ||
        net_check_listen(caller_policy(caller), local.port).allowed)
        return 0;
    return tie_to_loopback(caller, socket, local.port);
}

/* The record comes first, since another task may connect as soon as the socket listens. */
static int note_listening(int socket)
{
    HOLD_RECORDS;
    struct socket_record *record = records_add(socket);
    if (record)
        record->is_listening = true;
    return record ? 0 : -ENOBUFS;
}

static int listen_on(const struct caller *caller, const struct task_socket *socket)
{
    bool is_tcp = task_socket_is_internet(socket) && socket->type == SOCK_STREAM;
    int result = note_listening(socket->fd);
    if (result < 0 || (is_tcp && (result = confine(caller, socket->fd)) < 0))
        return result;
    if (listen(socket->fd, caller_int(caller, 1)) < 0)
        return -errno;
    /* Until it listens, another thread can make the socket lose the address that was checked. */
    if (is_tcp && (result = confine(caller, socket->fd)) < 0)
        (void)shutdown(socket->fd, SHUT_RDWR);
    return result;
}

long handle_listen(struct caller *caller)
{
    bool can_copy_fds = caller_mode(caller)->can_copy_fds;
    bool is_alone = can_copy_fds && caller_owns_fd_table(caller);
    AUTO_SOCKET struct task_socket socket;
    int result = task_socket_open(caller, &socket);
    if (result == SOCKET_NOT_KEPT)
        return task_socket_answer_unkept(caller, &socket, OP_LISTEN,
                                         socket.record.is_listening ? 0 : EINVAL);
    if (result == 0 && socket.is_from_outside)
        result = task_socket_refuse(caller, OP_LISTEN);
    if (result < 0)
        return result;
    /* There is nothing to check, and SO_PEERCRED then names the task. */
    if (socket.family == AF_UNIX && is_alone)
        return CALLER_CONTINUE;
    if ((result = listen_on(caller, &socket)) == -EADDRINUSE && !can_copy_fds && kept_sweep_now())
        result = listen_on(caller, &socket);
    if (result == 0 && !can_copy_fds)
        kept_release(&socket);
    return result;
}

/* A connection from this machine to one of its addresses comes from that address. */
static bool may_connect(const struct caller *caller, int connection, const struct peer *peer)
{
    struct endpoint from = endpoint_of(&peer->any);
    struct endpoint to = socket_local_end(connection);
    return !from.port || is_loopback(&from.address) ||
           IN6_ARE_ADDR_EQUAL(&from.address, &to.address) ||
           arrival_check(caller, SOCK_STREAM, &from, to.port) == 0;
}

/* Gives the connection, or -errno. */
static int accept_allowed(struct caller *caller, const struct task_socket *socket, int flags,
                          struct peer *peer)
{
    AUTO(blocking_call_end) struct blocking_call waiting = {0};
    if (task_socket_blocks(socket, 0))
        waiting = blocking_call_begin(caller, task_socket_timeout(socket, SO_RCVTIMEO), EAGAIN);
    for (int result = 0;; result = waiting.caller ? blocking_call_check(&waiting) : 0) {
        if (result < 0)
            return result;
        peer->length = sizeof(peer->room);
        AUTO_CLOSE int fd = accept4(socket->fd, &peer->any, &peer->length, flags | SOCK_CLOEXEC);
        if (fd < 0 && errno != EINTR)
            return -errno;
        if (fd >= 0 && (socket->is_from_outside || may_connect(caller, fd, peer)))
            return take_fd(&fd);
        /* A refused peer gets a reset. */
        (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    }
}

long handle_accept(struct caller *caller)
{
    bool is_alone = caller_mode(caller)->audit || caller_owns_fd_table(caller);
    AUTO_SOCKET struct task_socket socket;
    int result = task_socket_open(caller, &socket);
    if (result < 0)
        return result;
    if (is_alone && !task_socket_is_internet(&socket))
        return CALLER_CONTINUE;
    int flags = caller->call.data.nr == SYS_accept4 ? caller_int(caller, 3) : 0;
    struct peer peer = PEER_INIT;
    AUTO_CLOSE int fd = accept_allowed(caller, &socket, flags, &peer);
    if (fd < 0)
        return fd;
    uint64_t address = caller_argument(caller, 1);
    if (address && (result = peer_write(caller, &peer, address, caller_argument(caller, 2))) < 0)
        return result;
    return caller_return_fd(caller, take_fd(&fd), flags & SOCK_CLOEXEC ? O_CLOEXEC : 0);
}
