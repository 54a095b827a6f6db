#include "ipc/channel.h"

#include <string.h>
#include <sys/socket.h>

struct header {
    uint32_t type;
    uint32_t length;
};

union descriptor_space {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

void channel_queue(struct buffer *queue, enum message_type type, const void *body, size_t length)
{
    struct header header = {.type = type, .length = (uint32_t)length};
    buffer_add(queue, &header, sizeof(header));
    buffer_add(queue, body, length);
}

static int send_all(int socket, const struct buffer *bytes, const int *fds, size_t fd_count)
{
    union descriptor_space space = {0};
    for (size_t done = 0; done < bytes->length; fd_count = 0) {
        struct iovec rest = {bytes->data + done, bytes->length - done};
        struct msghdr out = {.msg_iov = &rest, .msg_iovlen = 1};
        if (fd_count) {
            out.msg_control = space.bytes;
            out.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
            space.aligned.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
            space.aligned.cmsg_level = SOL_SOCKET;
            space.aligned.cmsg_type = SCM_RIGHTS;
            memcpy(CMSG_DATA(&space.aligned), fds, fd_count * sizeof(int));
        }
        ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &out, MSG_NOSIGNAL));
        if (sent < 0)
            return errno == EPIPE ? -ECONNRESET : -errno;
        done += (size_t)sent;
    }
    return 0;
}

int channel_flush(int socket, struct buffer *queue)
{
    int result = send_all(socket, queue, NULL, 0);
    buffer_truncate(queue, 0);
    return result;
}

int channel_send(int socket, enum message_type type, const void *body, size_t length,
                 const int *fds, size_t fd_count)
{
    AUTO_BUFFER struct buffer bytes = {0};
    channel_queue(&bytes, type, body, length);
    return send_all(socket, &bytes, fds, fd_count);
}

static void close_descriptors(struct message *message)
{
    while (message->fd_count)
        close_fd(&message->fds[--message->fd_count]);
}

void message_free(struct message *message)
{
    close_descriptors(message);
    buffer_free(&message->body);
}

static int receive_header(int socket, struct header *header, struct message *message)
{
    union descriptor_space space;
    struct iovec into = {header, sizeof(*header)};
    struct msghdr in = {.msg_iov = &into,
                        .msg_iovlen = 1,
                        .msg_control = space.bytes,
                        .msg_controllen = CMSG_LEN(sizeof(message->fds))};
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &in, MSG_WAITALL | MSG_CMSG_CLOEXEC));
    if (length < 0)
        return -errno;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&in);
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        message->fd_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(message->fds, CMSG_DATA(rights), message->fd_count * sizeof(int));
    }
    if ((size_t)length != sizeof(*header))
        return -ECONNRESET;
    return in.msg_flags & MSG_CTRUNC || header->length > MESSAGE_MAX_BYTES ? -EMSGSIZE : 0;
}

int channel_receive(int socket, struct message *message)
{
    close_descriptors(message);
    buffer_truncate(&message->body, 0);
    struct header header;
    int result = receive_header(socket, &header, message);
    if (result < 0)
        return result;
    message->type = header.type;
    /* Memory grows only as bytes arrive, whatever length was announced. */
    char chunk[8192];
    while (message->body.length < header.length) {
        size_t missing = header.length - message->body.length;
        ssize_t length = TEMP_FAILURE_RETRY(
            recv(socket, chunk, missing < sizeof(chunk) ? missing : sizeof(chunk), 0));
        if (length <= 0)
            return length < 0 ? -errno : -ECONNRESET;
        buffer_add(&message->body, chunk, (size_t)length);
    }
    return 0;
}

void channel_reply(int socket, int result, const struct error *error, const struct buffer *body,
                   int fd)
{
    int32_t code = -result;
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_add(&bytes, &code, sizeof(code));
    if (result)
        buffer_add_text(&bytes, error->text);
    else if (body)
        buffer_add(&bytes, body->data, body->length);
    (void)channel_send(socket, MESSAGE_REPLY, bytes.data, bytes.length, &fd, !result && fd >= 0);
}

int message_take_result(struct message *message, struct error *error)
{
    int32_t code;
    if (message->type != MESSAGE_REPLY || message->body.length < sizeof(code))
        return error_set(error, EPROTO, "the answer is not one that this version understands");
    memcpy(&code, message->body.data, sizeof(code));
    buffer_drop_front(&message->body, sizeof(code));
    return code ? error_set(error, code, "%s", buffer_text(&message->body)) : 0;
}

struct ucred channel_peer(int socket)
{
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof(peer);
    (void)getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

void channel_set_timeout(int socket, int seconds)
{
    struct timeval limit = {.tv_sec = seconds};
    (void)setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    (void)setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}
