#include "init/network/task_message.h"

#include <string.h>
#include <sys/param.h>

#include "init/network/options.h"

enum {
    MAX_CONTROL_BYTES = 1 << 17,
    MAX_PASSED_FDS = 253, /* the kernel's SCM_MAX_FD */
};

static int add_up(struct task_message *message)
{
    for (size_t i = 0; i < message->header.msg_iovlen; i++) {
        if (message->pieces[i].iov_len > SSIZE_MAX)
            return -EINVAL;
        message->length += MIN(message->pieces[i].iov_len, INT_MAX - message->length);
    }
    return 0;
}

int task_message_read(const struct caller *caller, uint64_t address, struct task_message *out)
{
    struct msghdr *header = &out->header;
    int result = caller_read(caller, address, header, sizeof(*header));
    if (result < 0)
        return result;
    if (!header->msg_name)
        header->msg_namelen = 0;
    if (header->msg_namelen > INT_MAX || header->msg_iovlen > IOV_MAX)
        return header->msg_namelen > INT_MAX ? -EINVAL : -EMSGSIZE;
    header->msg_namelen = MIN(header->msg_namelen, (socklen_t)sizeof(struct sockaddr_storage));
    out->pieces = xcalloc(header->msg_iovlen + 1, sizeof(struct iovec));
    if (header->msg_iovlen)
        result = caller_read(caller, (uintptr_t)header->msg_iov, out->pieces,
                             header->msg_iovlen * sizeof(struct iovec));
    return result < 0 ? result : add_up(out);
}

void task_message_of_call(const struct caller *caller, struct task_message *out)
{
    out->length = MIN(caller_argument(caller, 2), INT_MAX);
    out->pieces = xcalloc(1, sizeof(struct iovec));
    out->pieces[0] = (struct iovec){(void *)(uintptr_t)caller_argument(caller, 1), out->length};
    out->header =
        (struct msghdr){.msg_name = (void *)(uintptr_t)caller_argument(caller, 4), .msg_iovlen = 1};
}

static int translate_fds(const struct caller *caller, struct task_message *message, int *fds,
                         size_t count)
{
    if (message->fds.count + count > MAX_PASSED_FDS)
        return -EINVAL;
    for (size_t i = 0; i < count; i++) {
        if ((fds[i] = caller_copy_fd(caller, fds[i])) < 0)
            return fds[i];
        *VECTOR_PUSH(&message->fds) = fds[i];
    }
    return 0;
}

static int copy_item(const struct caller *caller, struct task_message *message,
                     struct cmsghdr *item)
{
    static const char padding[sizeof(size_t)];
    size_t size = item->cmsg_len - sizeof(*item);
    bool is_general = item->cmsg_level == SOL_SOCKET;
    /* The kernel would refuse the task's pid from init, and adds init's where it is wanted. */
    if (is_general && item->cmsg_type == SCM_CREDENTIALS)
        return 0;
    int result = is_general && item->cmsg_type == SCM_RIGHTS
                     ? translate_fds(caller, message, (void *)CMSG_DATA(item), size / sizeof(int))
                     : 0;
    message->has_route |= options_can_route(item->cmsg_level, item->cmsg_type);
    buffer_add(&message->control, item, item->cmsg_len);
    buffer_add(&message->control, padding, CMSG_ALIGN(size) - size);
    return result;
}

/* Written anew, so that the kernel cannot find a descriptor's number where the broker saw none. */
static int read_control(const struct caller *caller, struct task_message *message)
{
    size_t total = message->header.msg_controllen;
    if (!total || total > MAX_CONTROL_BYTES)
        return total ? -ENOBUFS : 0;
    AUTO_FREE char *bytes = xcalloc(1, total);
    int result = caller_read(caller, (uintptr_t)message->header.msg_control, bytes, total);
    for (size_t at = 0; result == 0 && at + sizeof(struct cmsghdr) <= total;) {
        struct cmsghdr *item = (void *)(bytes + at);
        if (item->cmsg_len < sizeof(*item) || item->cmsg_len > total - at)
            return -EINVAL;
        result = copy_item(caller, message, item);
        at += CMSG_ALIGN(item->cmsg_len);
    }
    return result;
}

int task_message_read_extras(const struct caller *caller, struct task_message *message)
{
    int result = peer_read(caller, (uintptr_t)message->header.msg_name, message->header.msg_namelen,
                           &message->peer);
    return result < 0 ? result : read_control(caller, message);
}

void task_message_free(struct task_message *message)
{
    peer_release(&message->peer);
    free(message->pieces);
    buffer_free(&message->control);
    VECTOR_FOR_EACH (fd, &message->fds)
        close_fd(fd);
    free(message->fds.items);
}
