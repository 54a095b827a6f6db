#include "sandbox/channel.h"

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

/* The tables' keys and values follow it. The anchors' descriptors come first, then stdio's. */
struct packed_plan {
    struct plan head;
    uint32_t counts[TABLE_COUNT];
    uint32_t anchor_count;
    uint32_t has_stdio[STDIO_COUNT];
};

int channel_send_plan(int socket, const struct compiled_plan *plan)
{
    struct packed_plan packed = {.head = plan->head, .anchor_count = (uint32_t)plan->anchor_count};
    int fds[MESSAGE_MAX_FDS];
    size_t fd_count = plan->anchor_count;
    memcpy(fds, plan->anchor_fds, fd_count * sizeof(int));
    for (size_t i = 0; i < STDIO_COUNT; i++)
        if ((packed.has_stdio[i] = plan->stdio_fds[i] >= 0))
            fds[fd_count++] = plan->stdio_fds[i];
    for (size_t kind = 0; kind < TABLE_COUNT; kind++)
        packed.counts[kind] = (uint32_t)plan->tables[kind].count;

    AUTO_BUFFER struct buffer body = {0};
    buffer_add(&body, &packed, sizeof(packed));
    for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
        const struct table *table = &plan->tables[kind];
        buffer_add(&body, table->keys, table->count * table_shapes[kind].key_size);
        buffer_add(&body, table->values, table->count * table_shapes[kind].value_size);
    }
    return channel_send(socket, MESSAGE_INSTALL, body.data, body.length, fds, fd_count);
}

static bool is_well_formed(const struct packed_plan *packed, const struct message *message)
{
    size_t length = sizeof(*packed);
    size_t fd_count = packed->anchor_count;
    for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
        const struct table_shape *shape = &table_shapes[kind];
        if (packed->counts[kind] > shape->limit)
            return false;
        length += packed->counts[kind] * (shape->key_size + shape->value_size);
    }
    for (size_t i = 0; i < STDIO_COUNT; i++)
        fd_count += packed->has_stdio[i] != 0;
    return length == message->body.length && fd_count == message->fd_count &&
           packed->anchor_count <= MAX_ANCHORS;
}

static void *take_array(const char **bytes, size_t count, size_t size)
{
    void *array = memcpy(xcalloc(count, size), *bytes, count * size);
    *bytes += count * size;
    return array;
}

struct compiled_plan *message_take_plan(struct message *message)
{
    const struct packed_plan *packed = (const void *)message->body.data;
    if (message->body.length < sizeof(*packed) || !is_well_formed(packed, message))
        return NULL;
    struct compiled_plan *plan = plan_new();
    plan->head = packed->head;
    const char *bytes = (const char *)(packed + 1);
    for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
        struct table *table = &plan->tables[kind];
        table->count = table->capacity = packed->counts[kind];
        table->keys = take_array(&bytes, table->count, table_shapes[kind].key_size);
        table->values = take_array(&bytes, table->count, table_shapes[kind].value_size);
    }
    int *fd = message->fds;
    for (; plan->anchor_count < packed->anchor_count; plan->anchor_count++)
        plan->anchor_fds[plan->anchor_count] = take_fd(fd++);
    for (size_t i = 0; i < STDIO_COUNT; i++)
        if (packed->has_stdio[i])
            plan->stdio_fds[i] = take_fd(fd++);
    return plan;
}
