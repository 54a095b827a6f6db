/* A message's address lies in the task's memory, so the whole message is copied and sent here. */
#include <signal.h>
#include <sys/param.h>

#include "init/blocking_call.h"
#include "init/network/connect.h"
#include "init/network/destination.h"
#include "init/network/handlers.h"
#include "init/network/options.h"
#include "init/network/task_message.h"
#include "init/network/unix_names.h"

enum {
    STREAM_PIECE_BYTES = 1 << 18,
    MAX_DATAGRAM_BYTES = 1 << 24,
};

struct sending {
    struct caller *caller;
    const struct task_socket *socket;
    int flags;
};

static bool is_connection(const struct task_socket *socket)
{
    return socket->family == AF_UNIX
               ? socket->type != SOCK_DGRAM
               : task_socket_is_internet(socket) && socket->type == SOCK_STREAM;
}

static int check_udp(const struct sending *sending, struct task_message *message)
{
    struct peer *peer = &message->peer;
    /* As the kernel reads this family: for IPv4 as AF_INET, and for IPv6 as no address. */
    if (peer->any.sa_family == AF_UNSPEC && sending->socket->family == AF_INET)
        peer->any.sa_family = AF_INET;
    if (peer->any.sa_family == AF_UNSPEC)
        peer->length = 0;
    int result =
        peer->length ? destination_check(sending->caller, sending->socket, OP_SEND, peer) : 0;
    return result == 0 && peer->is_gateway
               ? destination_greet(sending->caller, sending->socket, peer)
               : result;
}

static int check(const struct sending *sending, struct task_message *message)
{
    struct caller *caller = sending->caller;
    const struct task_socket *socket = sending->socket;
    struct peer *peer = &message->peer;
    if (socket->family == AF_UNIX)
        return socket->type == SOCK_DGRAM ? unix_check(caller, socket, OP_SEND, peer) : 0;
    bool is_plain = task_socket_is_internet(socket) &&
                    (socket->type == SOCK_STREAM || socket->type == SOCK_DGRAM);
    int result = is_plain && message->has_route ? options_refuse_route(caller) : 0;
    /* A connection that the caller handed in keeps working, to its one peer. */
    if (result == 0 && socket->is_from_outside)
        return is_plain && !peer->length ? 0 : task_socket_refuse(caller, OP_SEND);
    if (result < 0 || !is_plain || !peer->length)
        return result;
    if (socket->type == SOCK_DGRAM)
        return check_udp(sending, message);
    /* Fast Open becomes a connect and a send, as it does when the server has given no cookie. */
    if (sending->flags & MSG_FASTOPEN)
        result = connect_checked(caller, socket, peer);
    peer->length = 0;
    return result;
}

static long send_piece(const struct sending *sending, int flags, struct task_message *message,
                       size_t offset)
{
    size_t size = message->length - offset;
    if (sending->socket->type == SOCK_STREAM)
        size = MIN(size, STREAM_PIECE_BYTES);
    AUTO_FREE char *bytes = xreallocarray(NULL, size + 1, 1);
    int result = size ? caller_gather(sending->caller, message->pieces, message->header.msg_iovlen,
                                      offset, bytes, size)
                      : 0;
    if (result < 0)
        return result;
    struct msghdr header = {.msg_name = message->peer.length ? &message->peer.any : NULL,
                            .msg_namelen = message->peer.length,
                            .msg_iov = &(struct iovec){bytes, size},
                            .msg_iovlen = 1,
                            .msg_control = offset ? NULL : message->control.data,
                            .msg_controllen = offset ? 0 : message->control.length};
    /* With MSG_ZEROCOPY the kernel would go on reading this copy after it is freed. */
    if (flags & MSG_ZEROCOPY && socket_option(sending->socket->fd, SO_ZEROCOPY) > 0)
        return -ENOBUFS;
    ssize_t sent = sendmsg(sending->socket->fd, &header,
                           (flags | MSG_NOSIGNAL) & ~(MSG_FASTOPEN | MSG_ZEROCOPY));
    return sent < 0 ? -errno : sent;
}

/* Gives how much went. Most sends need no wait, so the first try sets up none. */
static long send_whole(const struct sending *sending, struct task_message *message)
{
    const struct task_socket *socket = sending->socket;
    AUTO(blocking_call_end) struct blocking_call waiting = {0};
    for (size_t done = 0;;) {
        int flags = sending->flags | (waiting.caller ? 0 : MSG_DONTWAIT);
        long result = send_piece(sending, flags, message, done);
        if (result >= 0 &&
            ((done += (size_t)result) == message->length || socket->type != SOCK_STREAM))
            return (long)done;
        if (result == -EAGAIN && !waiting.caller && task_socket_blocks(socket, sending->flags)) {
            waiting = blocking_call_begin(sending->caller, task_socket_timeout(socket, SO_SNDTIMEO),
                                          EAGAIN);
            result = 0;
        } else if (waiting.caller &&
                   (result == -EINTR || (result >= 0 && result < STREAM_PIECE_BYTES))) {
            result = blocking_call_check(&waiting);
        }
        /* An abstract name may have changed hands meanwhile. */
        if (result >= 0 && socket->family == AF_UNIX && message->peer.file < 0)
            result = check(sending, message);
        if (result < 0)
            return done ? (long)done : result;
    }
}

static long deliver(const struct sending *sending, struct task_message *message)
{
    const struct task_socket *socket = sending->socket;
    if (socket->type != SOCK_STREAM && message->length > MAX_DATAGRAM_BYTES)
        return -EMSGSIZE;
    long result = task_message_read_extras(sending->caller, message);
    if (result == 0 && (result = check(sending, message)) == 0)
        result = send_whole(sending, message);
    if (socket->family == AF_UNIX && socket->type == SOCK_DGRAM && message->peer.length)
        unix_claim_abstract(socket);
    if (result == -EPIPE && socket->type == SOCK_STREAM && !(sending->flags & MSG_NOSIGNAL))
        (void)tgkill(caller_process(sending->caller), sending->caller->thread, SIGPIPE);
    return result;
}

static long send_message(const struct sending *sending, uint64_t address, bool *is_whole)
{
    AUTO_MESSAGE struct task_message message = TASK_MESSAGE_INIT;
    long result = task_message_read(sending->caller, address, &message);
    if (result == 0)
        result = deliver(sending, &message);
    *is_whole = result == (long)message.length;
    return result;
}

static long send_messages(const struct sending *sending)
{
    const struct caller *caller = sending->caller;
    long count = 0;
    for (bool is_whole = true; is_whole && count < MIN((unsigned)caller_int(caller, 2), IOV_MAX);
         count++) {
        uint64_t address = caller_argument(caller, 1) + (size_t)count * sizeof(struct mmsghdr);
        long result = send_message(sending, address, &is_whole);
        unsigned length = (unsigned)result;
        if (result >= 0)
            result = caller_write(caller, address + offsetof(struct mmsghdr, msg_len), &length,
                                  sizeof(length));
        if (result < 0)
            return count ? count : result;
    }
    return count;
}

/*
 * A connection goes to its one peer, so nothing in the task's memory needs a check. If the socket
 * cannot be swapped for one that does, the kernel may run the call, which is quicker and gives the
 * task's own SCM_CREDENTIALS. Without copies no task has such a socket.
 */
static bool may_send_itself(const struct sending *sending, bool is_alone)
{
    const struct task_socket *socket = sending->socket;
    const struct landlock_mode *mode = caller_mode(sending->caller);
    if (sending->flags & MSG_FASTOPEN)
        return false;
    if (!mode->can_copy_fds && !mode->audit)
        return socket->stand_in < 0;
    return socket->fd < 0 || ((is_alone || mode->audit) && is_connection(socket));
}

long handle_send(struct caller *caller)
{
    int number = caller->call.data.nr;
    bool is_alone = caller_mode(caller)->can_copy_fds && caller_owns_fd_table(caller);
    AUTO_SOCKET struct task_socket socket;
    int result = task_socket_open(caller, &socket);
    if (result < 0)
        return result;
    struct sending sending = {caller, &socket, caller_int(caller, number == SYS_sendmsg ? 2 : 3)};
    if (may_send_itself(&sending, is_alone))
        return CALLER_CONTINUE;
    if (result == SOCKET_NOT_KEPT)
        return task_socket_answer_unkept(caller, &socket, OP_SEND, EISCONN);
    if (number == SYS_sendmmsg)
        return send_messages(&sending);
    if (number == SYS_sendmsg)
        return send_message(&sending, caller_argument(caller, 1), &(bool){false});
    AUTO_MESSAGE struct task_message message = TASK_MESSAGE_INIT;
    task_message_of_call(caller, &message);
    message.header.msg_namelen = (socklen_t)caller_argument(caller, 5);
    return deliver(&sending, &message);
}
