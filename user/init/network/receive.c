/*
 * Receiving on a UDP socket, where the sender's address matters: a peer may then be answered, and a
 * resolver takes an answer only from the address that it asked. No refusal rests on this.
 */
#include <string.h>
#include <sys/param.h>

#include "init/blocking_call.h"
#include "init/network/destination.h"
#include "init/network/flows.h"
#include "init/network/handlers.h"
#include "init/network/task_message.h"

enum {
    MAX_DATAGRAM_BYTES = 1 << 19, /* what UDP_GRO can join */
    MAX_CONTROL_BYTES = 4096,
};

struct datagram {
    struct peer sender;
    struct msghdr header;
    char control[MAX_CONTROL_BYTES];
};

static long receive_and_wait(struct caller *caller, const struct task_socket *socket, int flags,
                             struct msghdr *header)
{
    int fd = socket->stand_in < 0 ? socket->fd : socket->stand_in;
    ssize_t length = recvmsg(fd, header, flags | MSG_DONTWAIT);
    if (length >= 0 || errno != EAGAIN)
        return length < 0 ? -errno : length;
    if (flags & MSG_ERRQUEUE || !task_socket_blocks(socket, flags))
        return -EAGAIN;
    AUTO(blocking_call_end)
    struct blocking_call waiting =
        blocking_call_begin(caller, task_socket_timeout(socket, SO_RCVTIMEO), EAGAIN);
    int result = 0;
    while (result == 0 && (length = recvmsg(fd, header, flags)) < 0)
        result = errno == EINTR ? blocking_call_check(&waiting) : -errno;
    return result < 0 ? result : length;
}

static void note_sender(const struct caller *caller, const struct task_socket *socket, int flags,
                        struct peer *sender)
{
    /* Another thread may have sent to the gateway during the wait. */
    struct socket_record record = socket->record;
    {
        HOLD_RECORDS;
        const struct socket_record *latest = records_find(record.inode, record.cookie);
        record = latest ? *latest : record;
    }
    if (socket->stand_in >= 0) {
        peer_recall(sender, &record);
        return;
    }
    struct endpoint from = endpoint_of(&sender->any);
    if (peer_hide_gateway(sender, &record) || flags & MSG_ERRQUEUE ||
        flows_have(record.cookie, &from))
        return;
    flows_add(record.cookie, &from);
    if (!is_loopback(&from.address))
        (void)arrival_check(caller, SOCK_DGRAM, &from, socket_local_end(socket->fd).port);
}

static int scatter(const struct caller *caller, const struct task_message *message,
                   const char *bytes, size_t left)
{
    int result = 0;
    for (const struct iovec *piece = message->pieces; left && result == 0; piece++) {
        size_t size = MIN(left, piece->iov_len);
        result = size ? caller_write(caller, (uintptr_t)piece->iov_base, bytes, size) : 0;
        bytes += size;
        left -= size;
    }
    return result;
}

/* Hands the task the bytes, and leaves the rest in `out`. */
static long receive(struct caller *caller, const struct task_socket *socket, int flags,
                    const struct task_message *message, struct datagram *out)
{
    size_t room = MIN(message->length, MAX_DATAGRAM_BYTES);
    AUTO_FREE char *bytes = xreallocarray(NULL, room + 1, 1);
    struct iovec whole = {bytes, room};
    /* A stand-in's control messages would not be those of UDP. */
    size_t control_room = socket->stand_in < 0 ? message->header.msg_controllen : 0;
    out->sender = (struct peer)PEER_INIT;
    out->header = (struct msghdr){.msg_name = &out->sender.room,
                                  .msg_namelen = sizeof(out->sender.room),
                                  .msg_iov = &whole,
                                  .msg_iovlen = 1,
                                  .msg_control = memset(out->control, 0, sizeof(out->control)),
                                  .msg_controllen = MIN(control_room, sizeof(out->control))};
    long length = receive_and_wait(caller, socket, flags, &out->header);
    out->header.msg_iov = NULL;
    if (length < 0)
        return length;
    out->sender.length = out->header.msg_namelen;
    note_sender(caller, socket, flags, &out->sender);
    int result = scatter(caller, message, bytes, MIN((size_t)length, room));
    return result < 0 ? result : length;
}

static long receive_message(struct caller *caller, const struct task_socket *socket, int flags,
                            uint64_t address)
{
    AUTO_MESSAGE struct task_message message = TASK_MESSAGE_INIT;
    struct datagram datagram;
    long length = task_message_read(caller, address, &message);
    if (length < 0 || (length = receive(caller, socket, flags, &message, &datagram)) < 0)
        return length;
    struct msghdr *header = &message.header;
    header->msg_controllen = datagram.header.msg_controllen;
    header->msg_flags = datagram.header.msg_flags;
    int result = 0;
    if (header->msg_name)
        result = peer_write(caller, &datagram.sender, (uintptr_t)header->msg_name,
                            address + offsetof(struct msghdr, msg_namelen));
    if (result == 0 && header->msg_controllen)
        result = caller_write(caller, (uintptr_t)header->msg_control, datagram.control,
                              header->msg_controllen);
    size_t last_fields = offsetof(struct msghdr, msg_controllen);
    if (result == 0)
        result = caller_write(caller, address + last_fields, (char *)header + last_fields,
                              sizeof(*header) - last_fields);
    return result < 0 ? result : length;
}

/* With a time-out, which the kernel too looks at only between datagrams, it waits for one. */
static long receive_messages(struct caller *caller, const struct task_socket *socket)
{
    int flags = caller_int(caller, 3);
    bool waits_once = flags & MSG_WAITFORONE || caller_argument(caller, 4);
    flags &= ~MSG_WAITFORONE;
    long count = 0;
    for (; count < MIN((unsigned)caller_int(caller, 2), IOV_MAX); count++) {
        uint64_t address = caller_argument(caller, 1) + (size_t)count * sizeof(struct mmsghdr);
        long result = receive_message(caller, socket,
                                      flags | (count && waits_once ? MSG_DONTWAIT : 0), address);
        unsigned length = (unsigned)result;
        if (result >= 0)
            result = caller_write(caller, address + offsetof(struct mmsghdr, msg_len), &length,
                                  sizeof(length));
        if (result < 0)
            return count ? count : result;
    }
    return count;
}

static bool needs_broker(const struct task_socket *socket)
{
    struct sockaddr_storage peer;
    /* A connected socket hears only from the peer that connect(2) allowed. */
    return socket->record.is_own_udp &&
           (socket->record.gateway_port || socket->stand_in >= 0 ||
            getpeername(socket->fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) < 0);
}

long handle_receive(struct caller *caller)
{
    AUTO_SOCKET struct task_socket socket;
    if (task_socket_open(caller, &socket) != 0 || !needs_broker(&socket))
        return CALLER_CONTINUE;
    if (caller->call.data.nr == SYS_recvmmsg)
        return receive_messages(caller, &socket);
    if (caller->call.data.nr == SYS_recvmsg)
        return receive_message(caller, &socket, caller_int(caller, 2), caller_argument(caller, 1));
    AUTO_MESSAGE struct task_message message = TASK_MESSAGE_INIT;
    task_message_of_call(caller, &message);
    struct datagram datagram;
    long length = receive(caller, &socket, caller_int(caller, 3), &message, &datagram);
    if (length < 0)
        return length;
    int result = peer_write(caller, &datagram.sender, caller_argument(caller, 4),
                            caller_argument(caller, 5));
    return result < 0 ? result : length;
}
