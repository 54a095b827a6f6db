/* A message's address lies in the task's memory, so the whole message is copied and sent here. */
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/buffer.h"
#include "init/blocking_call.h"
#include "init/sockets.h"

enum {
    STREAM_PIECE_BYTES = 1 << 18,
    MAX_DATAGRAM_BYTES = 1 << 24,
    MAX_CONTROL_BYTES = 1 << 17,
};

struct outgoing {
    struct peer peer;
    struct iovec *pieces; /* addresses in the task */
    size_t piece_count;
    size_t length;
    struct buffer control;
    VECTOR(int) fds;
};

static void outgoing_free(struct outgoing *message)
{
    peer_release(&message->peer);
    free(message->pieces);
    buffer_free(&message->control);
    VECTOR_FOR_EACH (fd, &message->fds)
        close_fd(fd);
    free(message->fds.items);
}

static void add_control(struct outgoing *message, int level, int type, const void *data,
                        size_t size)
{
    static const char padding[sizeof(size_t)];
    struct cmsghdr header = {.cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
    buffer_add(&message->control, &header, sizeof(header));
    buffer_add(&message->control, data, size);
    buffer_add(&message->control, padding, CMSG_ALIGN(size) - size);
}

static int translate_fds(const struct caller *caller, struct outgoing *message, int *fds,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if ((fds[i] = caller_copy_fd(caller, fds[i])) < 0)
            return fds[i];
        *VECTOR_PUSH(&message->fds) = fds[i];
    }
    return 0;
}

/* Written anew, so that the kernel cannot find a descriptor's number where we saw none. */
static int read_control(const struct caller *caller, const struct msghdr *header,
                        struct outgoing *message)
{
    size_t total = header->msg_controllen;
    if (total > MAX_CONTROL_BYTES)
        return -ENOBUFS;
    AUTO_FREE char *bytes = xcalloc(1, total + 1);
    int result = caller_read(caller, (uintptr_t)header->msg_control, bytes, total);
    for (size_t at = 0; result == 0 && at + sizeof(struct cmsghdr) <= total;) {
        struct cmsghdr *item = (void *)(bytes + at);
        if (item->cmsg_len < sizeof(*item) || item->cmsg_len > total - at)
            return -EINVAL;
        size_t size = item->cmsg_len - sizeof(*item);
        bool is_general = item->cmsg_level == SOL_SOCKET;
        if (is_general && item->cmsg_type == SCM_RIGHTS)
            result = translate_fds(caller, message, (void *)CMSG_DATA(item), size / sizeof(int));
        if (!is_general || item->cmsg_type != SCM_CREDENTIALS)
            add_control(message, item->cmsg_level, item->cmsg_type, CMSG_DATA(item), size);
        at += CMSG_ALIGN(item->cmsg_len);
    }
    return result;
}

static int read_message(const struct caller *caller, uint64_t address, struct outgoing *message)
{
    struct msghdr header;
    int result = caller_read(caller, address, &header, sizeof(header));
    if (result < 0 || header.msg_iovlen > IOV_MAX)
        return result < 0 ? result : -EMSGSIZE;
    message->piece_count = header.msg_iovlen;
    message->pieces = xcalloc(header.msg_iovlen + 1, sizeof(struct iovec));
    result = caller_read(caller, (uintptr_t)header.msg_iov, message->pieces,
                         header.msg_iovlen * sizeof(struct iovec));
    if (result == 0 && header.msg_name)
        result =
            peer_read(caller, (uintptr_t)header.msg_name,
                      header.msg_namelen < sizeof(message->peer.room) ? header.msg_namelen
                                                                      : sizeof(message->peer.room),
                      &message->peer);
    return result < 0 ? result : read_control(caller, &header, message);
}

static int check(const struct caller *caller, const struct task_socket *socket, int flags,
                 struct outgoing *message)
{
    bool is_plain =
        socket->family == AF_UNIX || ((socket->family == AF_INET || socket->family == AF_INET6) &&
                                      (socket->type == SOCK_STREAM || socket->type == SOCK_DGRAM));
    /* A connection goes to its one peer, whatever address a message bears. */
    bool is_addressed =
        message->peer.length &&
        (socket->type == SOCK_DGRAM || (socket->family != AF_UNIX && (flags & MSG_FASTOPEN)));
    return is_plain && !is_addressed ? 0 : peer_check(caller, socket, OP_SEND, &message->peer);
}

static long send_piece(struct caller *caller, const struct task_socket *socket, int flags,
                       struct outgoing *message, size_t offset, size_t size)
{
    AUTO_FREE char *bytes = xreallocarray(NULL, size + 1, 1);
    int result = caller_gather(caller, message->pieces, message->piece_count, offset, bytes, size);
    struct msghdr header = {.msg_name = message->peer.length ? &message->peer.any : NULL,
                            .msg_namelen = message->peer.length,
                            .msg_iov = &(struct iovec){bytes, size},
                            .msg_iovlen = 1,
                            .msg_control = message->control.data,
                            .msg_controllen = message->control.length};
    if (result < 0)
        return result;
    ssize_t sent = sendmsg(socket->fd, &header, flags | MSG_NOSIGNAL);
    return sent < 0 ? -errno : sent;
}

/* Gives how much went. A stream that may block takes all, unless a signal comes. */
static long send_whole(struct caller *caller, const struct task_socket *socket, int flags,
                       struct outgoing *message)
{
    AUTO(blocking_call_end)
    struct blocking_call blocking_call = blocking_call_begin(caller, socket->fd, flags, EAGAIN);
    for (size_t done = 0;;) {
        size_t size = message->length - done;
        if (socket->type == SOCK_STREAM && size > STREAM_PIECE_BYTES)
            size = STREAM_PIECE_BYTES;
        long result = send_piece(caller, socket, flags, message, done, size);
        if (result >= 0) {
            done += (size_t)result;
            if (done == message->length || socket->type != SOCK_STREAM)
                return (long)done;
            flags &= ~MSG_FASTOPEN;
            buffer_truncate(&message->control, 0);
        }
        if (result == -EINTR || (result >= 0 && (size_t)result < size))
            result = blocking_call_check(&blocking_call);
        if (result >= 0 && socket->type == SOCK_DGRAM && message->peer.file < 0)
            result = check(caller, socket, flags, message);
        if (result < 0)
            return done ? (long)done : result;
    }
}

static long deliver(struct caller *caller, const struct task_socket *socket, int flags,
                    struct outgoing *message)
{
    for (size_t i = 0; i < message->piece_count; i++) {
        size_t room = INT_MAX - message->length;
        message->length += message->pieces[i].iov_len < room ? message->pieces[i].iov_len : room;
    }
    if (socket->type != SOCK_STREAM && message->length > MAX_DATAGRAM_BYTES)
        return -EMSGSIZE;
    /* The kernel would go on reading our copy after we have freed it. */
    if (flags & MSG_ZEROCOPY)
        return -ENOBUFS;
    long result = check(caller, socket, flags, message);
    if (result == 0)
        result = send_whole(caller, socket, flags, message);
    if (result == -EPIPE && socket->type == SOCK_STREAM && !(flags & MSG_NOSIGNAL))
        (void)tgkill(caller->process, caller->thread, SIGPIPE);
    return result;
}

static long send_message(struct caller *caller, const struct task_socket *socket, uint64_t address,
                         int flags)
{
    AUTO(outgoing_free) struct outgoing message = {.peer.file = -1};
    int result = read_message(caller, address, &message);
    return result < 0 ? result : deliver(caller, socket, flags, &message);
}

static long send_messages(struct caller *caller, const struct task_socket *socket)
{
    const __u64 *arguments = caller->call.data.args;
    long count = 0;
    for (; count < (unsigned)arguments[2] && count < IOV_MAX; count++) {
        uint64_t address = arguments[1] + (size_t)count * sizeof(struct mmsghdr);
        long result = send_message(caller, socket, address, (int)arguments[3]);
        unsigned length = (unsigned)result;
        if (result >= 0)
            result = caller_write(caller, address + offsetof(struct mmsghdr, msg_len), &length,
                                  sizeof(length));
        if (result < 0)
            return count ? count : result;
    }
    return count;
}

long sockets_send(struct caller *caller, const struct task_socket *socket)
{
    const __u64 *arguments = caller->call.data.args;
    if (caller->call.data.nr == SYS_sendmmsg)
        return send_messages(caller, socket);
    if (caller->call.data.nr == SYS_sendmsg)
        return send_message(caller, socket, arguments[1], (int)arguments[2]);
    AUTO(outgoing_free)
    struct outgoing message = {.pieces = xcalloc(1, sizeof(struct iovec)), .piece_count = 1};
    message.pieces[0] = (struct iovec){(void *)(uintptr_t)arguments[1], arguments[2]};
    int result = peer_read(caller, arguments[4], arguments[5], &message.peer);
    return result < 0 ? result : deliver(caller, socket, (int)arguments[3], &message);
}
