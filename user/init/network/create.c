/* socket(2) and socketpair(2). */
#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/ioctl.h>

#include "base/socket_kind.h"
#include "init/network/handlers.h"
#include "init/network/kept.h"
#include "init/network/udp_filter.h"
#include "log/causes.h"

enum {
    TYPE_MASK = 0xf
};

struct kind {
    int family;
    int type;
    int flags;
    int protocol;
};

static struct kind read_kind(const struct caller *caller)
{
    int type = caller_int(caller, 1);
    return (struct kind){caller_int(caller, 0), type & TYPE_MASK, type & ~TYPE_MASK,
                         caller_int(caller, 2)};
}

static long refuse_kind(const struct caller *caller, const struct kind *kind)
{
    /* Programs work without these. PAM does so only if the error says that there is no audit. */
    bool is_audit_log = kind->family == AF_NETLINK && kind->protocol == NETLINK_AUDIT;
    AUTO_BUFFER struct buffer target = {0};
    socket_kind_describe(&target, (uint32_t)kind->family, (uint32_t)kind->type,
                         (uint16_t)kind->protocol);
    struct decision decision = {.op = OP_SOCKET,
                                .target = target.data,
                                .reason = CAUSE_TEXT_SOCKET_KIND,
                                .is_probe = is_audit_log || kind->protocol == IPPROTO_MPTCP};
    int result = caller_decide(caller, decision, is_audit_log ? EPROTONOSUPPORT : EACCES);
    return result < 0 ? result : CALLER_CONTINUE;
}

/* See kept.h. SOCK_SEQPACKET also keeps messages apart, but ignores their addresses. */
static int safe_type(const struct caller *caller, const struct kind *kind)
{
    const struct landlock_mode *mode = caller_mode(caller);
    bool is_replaced = !mode->can_copy_fds && !mode->audit && kind->family == AF_UNIX &&
                       (kind->type == SOCK_DGRAM || kind->type == SOCK_RAW);
    return (is_replaced ? SOCK_SEQPACKET : kind->type) | kind->flags | SOCK_CLOEXEC;
}

static int adopt_udp(const struct caller *caller, const struct kind *kind, int *fd)
{
    const struct landlock_mode *mode = caller_mode(caller);
    int result = mode->audit ? 0 : udp_filter_attach(*fd, caller_policy(caller));
    if (result < 0)
        return result;
    if (!mode->can_copy_fds && !mode->audit)
        return *fd = kept_add_stand_in(take_fd(fd), kind->flags & SOCK_NONBLOCK);
    if (!mode->can_copy_fds && (result = kept_add(*fd)) < 0)
        return result;
    HOLD_RECORDS;
    struct socket_record *record = records_add(*fd);
    if (!record)
        return -ENOBUFS;
    record->is_own_udp = true;
    return 0;
}

long handle_socket(struct caller *caller)
{
    struct kind kind = read_kind(caller);
    if (!socket_kind_is_allowed(kind.family, kind.type, kind.protocol))
        return refuse_kind(caller, &kind);
    bool is_udp = (kind.family == AF_INET || kind.family == AF_INET6) && kind.type == SOCK_DGRAM;
    if (!is_udp && caller_mode(caller)->can_copy_fds)
        return CALLER_CONTINUE;
    AUTO_CLOSE int fd = socket(kind.family, safe_type(caller, &kind), kind.protocol);
    if (fd < 0)
        return -errno;
    int result = is_udp ? adopt_udp(caller, &kind, &fd) : kept_add(fd);
    if (result < 0)
        return result;
    return caller_return_fd(caller, take_fd(&fd), kind.flags & SOCK_CLOEXEC ? O_CLOEXEC : 0);
}

static int install(const struct caller *caller, int fd, int flags)
{
    struct seccomp_notif_addfd request = {.id = caller->call.id,
                                          .srcfd = (uint32_t)fd,
                                          .newfd_flags = flags & SOCK_CLOEXEC ? O_CLOEXEC : 0};
    int number = ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);
    return number < 0 ? -errno : number;
}

long handle_socketpair(struct caller *caller)
{
    struct kind kind = read_kind(caller);
    if (!socket_kind_is_allowed(kind.family, kind.type, kind.protocol))
        return refuse_kind(caller, &kind);
    /* The kernel has no pairs of the other allowed kinds. */
    if (kind.family != AF_UNIX || caller_mode(caller)->can_copy_fds || caller_mode(caller)->audit)
        return CALLER_CONTINUE;
    int pair[2];
    if (socketpair(AF_UNIX, safe_type(caller, &kind), kind.protocol, pair) < 0)
        return -errno;
    AUTO_CLOSE int first = pair[0];
    AUTO_CLOSE int second = pair[1];
    if ((pair[0] = install(caller, first, kind.flags)) < 0)
        return pair[0];
    if ((pair[1] = install(caller, second, kind.flags)) < 0)
        return pair[1];
    return caller_write(caller, caller_argument(caller, 3), pair, sizeof(pair));
}
