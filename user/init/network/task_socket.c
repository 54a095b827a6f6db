#include "init/network/task_socket.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/stat.h>

#include "init/network/handlers.h"

static atomic_bool has_shared_fd_table;

long handle_shared_fd_table(struct caller *caller)
{
    (void)caller;
    has_shared_fd_table = true;
    return CALLER_CONTINUE;
}

/* In this order: a thread that has exited may have called clone(2) just before. */
bool caller_owns_fd_table(const struct caller *caller)
{
    char path[32];
    struct stat threads;
    (void)snprintf(path, sizeof(path), "/proc/%d/task", caller->thread);
    /* The directory has two links, and one for each thread. */
    return stat(path, &threads) == 0 && threads.st_nlink == 3 && !has_shared_fd_table;
}

bool socket_kind_is_allowed(int family, int type, int protocol)
{
    if (family == AF_INET || family == AF_INET6)
        return (type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP)) ||
               (type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP));
    return family == AF_UNIX || (family == AF_NETLINK && protocol == NETLINK_ROUTE);
}

static uint64_t namespace_of(int socket)
{
    uint64_t cookie = 0;
    (void)getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
    return cookie;
}

/* In another network namespace, an address means something else than in the rules. */
static bool is_in_our_namespace(int fd)
{
    static _Atomic uint64_t ours;
    if (!ours) {
        AUTO_CLOSE int sample = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        ours = namespace_of(sample);
    }
    return namespace_of(fd) == ours;
}

/* The broker does not see TCP sockets made. One that was passed in is held to the same rules. */
static bool is_from_outside(const struct caller *caller, const struct task_socket *socket)
{
    if (socket->family == AF_UNIX)
        return false;
    if (socket->record.is_inherited || !is_in_our_namespace(socket->fd))
        return true;
    /* Audit mode lets the sandbox make any kind. */
    if (!socket_kind_is_allowed(socket->family, socket->type,
                                socket_option(socket->fd, SO_PROTOCOL)))
        return !caller_mode(caller)->audit;
    return task_socket_is_internet(socket) && socket->type == SOCK_DGRAM &&
           !socket->record.is_own_udp;
}

static int copy_from_task(const struct caller *caller, struct task_socket *out)
{
    int fd = caller_copy_fd(caller, caller_int(caller, 0));
    if (fd < 0)
        return fd;
    out->fd = fd;
    if ((out->family = socket_option(fd, SO_DOMAIN)) < 0)
        return -errno;
    if (out->family == AF_UNIX)
        return 0;
    uint64_t inode = socket_inode(fd);
    uint64_t cookie = socket_cookie(fd);
    HOLD_RECORDS;
    const struct socket_record *record = records_find(inode, cookie);
    if (record)
        out->record = *record;
    return 0;
}

static int copy_from_record(const struct caller *caller, struct task_socket *out)
{
    char path[48];
    struct stat status;
    (void)snprintf(path, sizeof(path), "/proc/%d/fd/%d", caller->thread, caller_int(caller, 0));
    if (stat(path, &status) < 0)
        return errno == ENOENT ? -EBADF : -errno;
    if (!caller_is_waiting(caller))
        return -ESRCH;
    if (!S_ISSOCK(status.st_mode))
        return -ENOTSOCK;
    HOLD_RECORDS;
    const struct socket_record *record = records_find(status.st_ino, 0);
    if (record)
        out->record = *record;
    if (!record || record->kept < 0)
        return SOCKET_NOT_KEPT;
    bool is_stand_in = record->real >= 0;
    if ((out->fd = fcntl(is_stand_in ? record->real : record->kept, F_DUPFD_CLOEXEC, 0)) < 0 ||
        (is_stand_in && (out->stand_in = fcntl(record->kept, F_DUPFD_CLOEXEC, 0)) < 0))
        return -errno;
    out->family = socket_option(out->fd, SO_DOMAIN);
    return 0;
}

int task_socket_open(const struct caller *caller, struct task_socket *out)
{
    *out = (struct task_socket){.fd = -1, .stand_in = -1};
    int result = caller_mode(caller)->can_copy_fds ? copy_from_task(caller, out)
                                                   : copy_from_record(caller, out);
    if (result != 0)
        return result;
    out->type = socket_option(out->fd, SO_TYPE);
    out->is_from_outside = is_from_outside(caller, out);
    return 0;
}

void task_socket_close(struct task_socket *socket)
{
    close_fd(&socket->fd);
    close_fd(&socket->stand_in);
}

static int as_the_task_has_it(const struct task_socket *socket)
{
    return socket->stand_in < 0 ? socket->fd : socket->stand_in;
}

bool task_socket_blocks(const struct task_socket *socket, int flags)
{
    return !(flags & MSG_DONTWAIT) && !(fcntl(as_the_task_has_it(socket), F_GETFL) & O_NONBLOCK);
}

uint64_t task_socket_timeout(const struct task_socket *socket, int option)
{
    struct timeval limit = {0};
    (void)getsockopt(as_the_task_has_it(socket), SOL_SOCKET, option, &limit,
                     &(socklen_t){sizeof(limit)});
    return (uint64_t)limit.tv_sec * 1000 + ((uint64_t)limit.tv_usec + 999) / 1000;
}

int task_socket_refuse(const struct caller *caller, enum op op)
{
    return caller_decide(caller, (struct decision){.op = op, .target = "socket from outside"},
                         EACCES);
}

long task_socket_answer_unkept(const struct caller *caller, const struct task_socket *socket,
                               enum op op, int error)
{
    int result = socket->record.is_inherited ? task_socket_refuse(caller, op) : -error;
    return caller_mode(caller)->audit ? CALLER_CONTINUE : result;
}
