#include "ipc/message.h"

#include <string.h>

#include "ipc_version.h"

/* Every release has this header, so each can tell that a message is another's. */
struct header {
    uint16_t type;
    uint16_t version; /* 0 in the first release, and in message_refuse_version */
    uint32_t length;
};

union descriptor_space {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

static size_t begin(struct buffer *queue, uint16_t type, uint16_t version)
{
    buffer_add(queue, &(struct header){.type = type, .version = version}, sizeof(struct header));
    return queue->length;
}

size_t message_begin(struct buffer *queue, uint16_t type)
{
    return begin(queue, type, IPC_VERSION);
}

void message_end(struct buffer *queue, size_t mark)
{
    uint32_t length = (uint32_t)(queue->length - mark);
    memcpy(queue->data + mark - sizeof(length), &length, sizeof(length));
}

static int send_all(int socket, const struct buffer *bytes, const int *fds, size_t fd_count)
{
    union descriptor_space space;
    for (size_t done = 0; done < bytes->length; fd_count = 0) {
        struct iovec rest = {bytes->data + done, bytes->length - done};
        struct msghdr out = {.msg_iov = &rest, .msg_iovlen = 1};
        if (fd_count) {
            out.msg_control = memset(&space, 0, sizeof(space));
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

int message_flush(int socket, struct buffer *queue)
{
    int result = send_all(socket, queue, NULL, 0);
    buffer_truncate(queue, 0);
    return result;
}

static int send_one(int socket, uint16_t type, uint16_t version, const struct buffer *body,
                    const int *fds, size_t fd_count)
{
    if (fd_count > MESSAGE_MAX_FDS || (body && body->length > MESSAGE_MAX_BYTES))
        return -EMSGSIZE;
    AUTO_BUFFER struct buffer bytes = {0};
    size_t mark = begin(&bytes, type, version);
    if (body)
        buffer_add(&bytes, body->data, body->length);
    message_end(&bytes, mark);
    return send_all(socket, &bytes, fds, fd_count);
}

int message_send(int socket, uint16_t type, const struct buffer *body, const int *fds,
                 size_t fd_count)
{
    return send_one(socket, type, IPC_VERSION, body, fds, fd_count);
}

int message_send_unversioned(int socket, uint16_t type, const struct buffer *body)
{
    return send_one(socket, type, 0, body, NULL, 0);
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

static int check_header(const struct header *header)
{
    if (header->version != IPC_VERSION)
        return -EPROTONOSUPPORT;
    return header->length > MESSAGE_MAX_BYTES ? -EMSGSIZE : 0;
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
    return in.msg_flags & MSG_CTRUNC ? -EMSGSIZE : check_header(header);
}

static int receive(int socket, bool takes_any, struct message *message)
{
    close_descriptors(message);
    buffer_truncate(&message->body, 0);
    struct header header;
    int result = receive_header(socket, &header, message);
    message->is_other_version = takes_any && result == -EPROTONOSUPPORT;
    if (message->is_other_version && header.length <= MESSAGE_MAX_BYTES)
        result = 0;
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

int message_receive(int socket, struct message *message)
{
    return receive(socket, false, message);
}

int message_receive_any(int socket, struct message *message)
{
    return receive(socket, true, message);
}

int message_next(struct cursor *received, uint16_t *type, struct cursor *body)
{
    struct cursor rest = *received;
    struct header header;
    field_bytes(&rest, &header, sizeof(header));
    int result = rest.overrun ? -EAGAIN : check_header(&header);
    *body = cursor_take(&rest, header.length);
    if (result < 0 || rest.overrun)
        return result < 0 ? result : -EAGAIN;
    *type = header.type;
    *received = rest;
    return 0;
}

static void reply(int socket, uint16_t version, int32_t code, const char *bytes, size_t length,
                  int fd)
{
    AUTO_BUFFER struct buffer queue = {0};
    size_t mark = begin(&queue, MESSAGE_REPLY, version);
    buffer_add(&queue, &code, sizeof(code));
    buffer_add(&queue, bytes, length);
    message_end(&queue, mark);
    (void)send_all(socket, &queue, &fd, fd >= 0);
}

void message_reply(int socket, int result, const struct error *error, const struct buffer *body,
                   int fd)
{
    if (result)
        reply(socket, IPC_VERSION, -result, error->text, strlen(error->text), -1);
    else
        reply(socket, IPC_VERSION, 0, body ? body->data : NULL, body ? body->length : 0, fd);
}

void message_refuse_version(int socket, const char *text)
{
    reply(socket, 0, EPROTONOSUPPORT, text, strlen(text), -1);
}

int message_take_result(struct message *message, struct error *error)
{
    int32_t code;
    if (message->type != MESSAGE_REPLY || message->body.length < sizeof(code))
        return error_set(error, EPROTO, "the answer to a request is malformed");
    memcpy(&code, message->body.data, sizeof(code));
    buffer_drop_front(&message->body, sizeof(code));
    return code ? error_set(error, code, "%s", buffer_text(&message->body)) : 0;
}

struct ucred socket_peer(int socket)
{
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof(peer);
    (void)getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

void socket_set_timeout(int socket, int seconds)
{
    struct timeval limit = {.tv_sec = seconds};
    (void)setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    (void)setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

bool message_try_send(int socket, uint16_t type, const void *body, size_t size)
{
    AUTO_BUFFER struct buffer bytes = {0};
    size_t mark = message_begin(&bytes, type);
    buffer_add(&bytes, body, size);
    message_end(&bytes, mark);
    ssize_t sent = send(socket, bytes.data, bytes.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    /* The kernel queues up to 32 KiB in one piece. After a part, nothing more could be read. */
    if (sent > 0 && (size_t)sent < bytes.length)
        (void)shutdown(socket, SHUT_RDWR);
    return sent == (ssize_t)bytes.length;
}
