#include "init/network/connect.h"

#include <poll.h>
#include <string.h>

#include "init/blocking_call.h"
#include "init/network/destination.h"
#include "init/network/handlers.h"
#include "init/network/kept.h"
#include "init/network/unix_names.h"

enum {
    /* The kernel completes a loopback connection at once, unless the gateway's queue is full. */
    GATEWAY_TIMEOUT_MS = 10000
};

static int check(const struct caller *caller, const struct task_socket *socket, struct peer *peer)
{
    int result = socket->is_from_outside ? task_socket_refuse(caller, OP_CONNECT) : 0;
    if (result < 0 || socket->is_from_outside || peer->any.sa_family == AF_UNSPEC)
        return result;
    if (socket->family == AF_UNIX)
        return unix_check(caller, socket, OP_CONNECT, peer);
    bool has_rules = task_socket_is_internet(socket) &&
                     (socket->type == SOCK_STREAM || socket->type == SOCK_DGRAM);
    return has_rules ? destination_check(caller, socket, OP_CONNECT, peer) : 0;
}

static int connect_once(const struct task_socket *socket, const struct peer *peer)
{
    return connect(socket->fd, &peer->any, peer->length) < 0 ? -errno : 0;
}

static int connect_and_wait(struct caller *caller, const struct task_socket *socket,
                            struct peer *peer)
{
    if (socket->type == SOCK_DGRAM || !task_socket_blocks(socket, 0))
        return connect_once(socket, peer);
    bool is_unix = socket->family == AF_UNIX;
    AUTO(blocking_call_end)
    struct blocking_call waiting = blocking_call_begin(
        caller, task_socket_timeout(socket, SO_SNDTIMEO), is_unix ? EAGAIN : EINPROGRESS);
    int result;
    while ((result = connect_once(socket, peer)) == -EINTR) {
        /* An abstract name may have changed hands meanwhile. */
        if ((result = blocking_call_check(&waiting)) < 0 ||
            (is_unix && peer->file < 0 && (result = check(caller, socket, peer)) < 0))
            break;
    }
    return result;
}

static bool is_connected_to(const struct task_socket *socket, const struct peer *peer)
{
    union socket_address name = {.v6 = {0}};
    (void)getpeername(socket->fd, &name.any, &(socklen_t){sizeof(name)});
    struct endpoint real = endpoint_of(&name.any);
    struct endpoint wanted = endpoint_of(&peer->any);
    return real.port == wanted.port && IN6_ARE_ADDR_EQUAL(&real.address, &wanted.address);
}

/* The ticket must precede the task's bytes, so even a non-blocking call waits for the handshake. */
static int connect_to_gateway(struct caller *caller, const struct task_socket *socket,
                              struct peer *gateway)
{
    int result = connect_and_wait(caller, socket, gateway);
    if (result == -EINPROGRESS) {
        (void)poll(&(struct pollfd){.fd = socket->fd, .events = POLLOUT}, 1, GATEWAY_TIMEOUT_MS);
        if ((result = connect_once(socket, gateway)) == -EALREADY) {
            (void)shutdown(socket->fd, SHUT_RDWR);
            return -ETIMEDOUT;
        }
    }
    /* The call also succeeds if it completes an earlier one, to another address. */
    return result == 0 && is_connected_to(socket, gateway)
               ? destination_greet(caller, socket, gateway)
               : result;
}

static int connect_to(struct caller *caller, const struct task_socket *socket, struct peer *peer)
{
    int result = peer->is_gateway ? connect_to_gateway(caller, socket, peer)
                                  : connect_and_wait(caller, socket, peer);
    /* See safe_type in create.c. */
    if (result == -EPROTOTYPE && socket->type == SOCK_SEQPACKET &&
        !caller_mode(caller)->can_copy_fds)
        (void)destination_refuse_datagrams(caller, OP_CONNECT, "a unix datagram socket");
    if (socket->family == AF_UNIX && socket->type == SOCK_DGRAM)
        unix_claim_abstract(socket);
    bool is_connection = socket->type == SOCK_STREAM || socket->type == SOCK_SEQPACKET;
    if (!caller_mode(caller)->can_copy_fds && is_connection)
        kept_release_when_connected(socket);
    return result;
}

int connect_checked(struct caller *caller, const struct task_socket *socket, struct peer *peer)
{
    int result = check(caller, socket, peer);
    return result < 0 ? result : connect_to(caller, socket, peer);
}

long handle_connect(struct caller *caller)
{
    AUTO_SOCKET struct task_socket socket;
    int result = task_socket_open(caller, &socket);
    if (result == SOCKET_NOT_KEPT)
        return task_socket_answer_unkept(caller, &socket, OP_CONNECT, EISCONN);
    AUTO_PEER struct peer peer = PEER_INIT;
    if (result == 0)
        result = peer_read(caller, caller_argument(caller, 1), caller_argument(caller, 2), &peer);
    if (result < 0)
        return result;
    const struct landlock_mode *mode = caller_mode(caller);
    if (!mode->audit)
        return connect_checked(caller, &socket, &peer);
    /* Audit mode refuses nothing, so the kernel can make the call, with the task's credentials. */
    (void)check(caller, &socket, &peer);
    return peer.is_gateway || !mode->can_copy_fds ? connect_to(caller, &socket, &peer)
                                                  : CALLER_CONTINUE;
}
