/* Which kinds of socket a sandbox may create, and what it may do with one made outside. */
#include <linux/in.h>
#include <linux/magic.h>
#include <linux/stat.h>

#include "bpf/refuse.h"
#include "bpf/socket_state.h"

static __always_inline bool is_internet(int family)
{
    return family == AF_INET || family == AF_INET6;
}

/* The network programs see every destination of these, and of nothing else. */
static __always_inline bool is_allowed_kind(int family, int type, int protocol)
{
    if (is_internet(family))
        return (type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP)) ||
               (type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP));
    return family == AF_UNIX || (family == AF_NETLINK && protocol == NETLINK_ROUTE);
}

static __noinline int refuse_kind(int family, int type, int protocol)
{
    struct principal who;
    if (!find_current(&who))
        return 0;
    /* Programs work without these. PAM does so only if the error says that there is no audit. */
    bool is_optional =
        protocol == IPPROTO_MPTCP || (family == AF_NETLINK && protocol == NETLINK_AUDIT);
    struct refusal refusal = {
        .event = {.op = EVENT_SOCKET,
                  .subject = SUBJECT_SOCKET_KIND,
                  .number = (__u32)family << 24 | (__u32)type << 16 | (__u16)protocol,
                  .facts = {is_optional ? FACT_PROBE : 0}},
        .error = is_optional && family == AF_NETLINK ? -EPROTONOSUPPORT : -EACCES,
    };
    return refuse(&who, &refusal);
}

SEC("lsm/socket_create")
int BPF_PROG(socket_create, int family, int type, int protocol, int by_kernel)
{
    if (by_kernel || is_allowed_kind(family, type, protocol))
        return 0;
    return hook_result(refuse_kind(family, type, protocol));
}

/*
 * Attached only while there are scopes, since a socket's cgroup tells its sandbox. An internet
 * socket gets its record from the network programs.
 */
SEC("lsm/socket_post_create")
int BPF_PROG(socket_post_create, struct socket *socket, int family, int type, int protocol,
             int by_kernel)
{
    struct principal who;
    struct sock *sock = socket->sk;
    if (by_kernel || is_internet(family) || !sock || !find_current(&who))
        return 0;
    return set_socket_owner(sock, &who) ? 0 : -ENOMEM;
}

/* The cgroup programs run only for sockets made inside the sandbox, so this checks the others. */
static __noinline int origin_verdict(const struct socket *socket, __u8 op)
{
    struct principal who = {.sandbox = bpf_get_current_cgroup_id()};
    struct sock *sock = socket->sk;
    unsigned short family = sock ? sock->__sk_common.skc_family : AF_UNIX;
    if (family == AF_UNIX)
        return 0;
    struct principal owner = is_internet(family) ? owner_of(sock) : maker_of(sock);
    if (owner.sandbox == who.sandbox)
        return 0;
    struct refusal refusal = {
        .event = {.op = op, .subject = SUBJECT_OUTSIDE_SOCKET},
        .owner = owner,
        .error = -EACCES,
    };
    return refuse(&who, &refusal);
}

static __always_inline int check_origin(const struct socket *socket, __u8 op)
{
    return is_in_sandbox() ? hook_result(origin_verdict(socket, op)) : 0;
}

SEC("lsm/socket_connect")
int BPF_PROG(socket_connect, struct socket *socket)
{
    return check_origin(socket, EVENT_CONNECT);
}

SEC("lsm/socket_listen")
int BPF_PROG(socket_listen, struct socket *socket)
{
    return check_origin(socket, EVENT_LISTEN);
}

/* A connection that the caller made a standard stream keeps working, to its one peer. */
SEC("lsm/socket_sendmsg")
int BPF_PROG(socket_sendmsg, struct socket *socket, struct msghdr *message)
{
    struct sock *sock = socket->sk;
    if (!sock)
        return 0;
    unsigned short family = sock->__sk_common.skc_family;
    if (!message->msg_name && is_internet(family) &&
        (sock->sk_type == SOCK_STREAM || sock->sk_type == SOCK_DGRAM))
        return 0;
    return check_origin(socket, EVENT_SEND);
}

SEC("lsm/file_receive")
int BPF_PROG(file_receive, struct file *file)
{
    const struct inode *inode = untrusted_file(file)->f_inode;
    if (!S_ISSOCK(inode->i_mode) || inode->i_sb->s_magic != SOCKFS_MAGIC || !is_in_sandbox())
        return 0;
    __u64 sock = READ(struct socket, file->private_data, sk);
    if (READ(struct sock, sock, __sk_common.skc_family) == AF_UNIX)
        return 0;
    /* sk_storage needs a typed pointer and this is only an address, so go by the cgroup. */
    struct refusal refusal = {
        .event = {.op = EVENT_SOCKET, .subject = SUBJECT_OUTSIDE_SOCKET},
        .owner = {.sandbox = cgroup_id_of_socket(sock)},
        .error = -EACCES,
    };
    struct principal who = {.sandbox = bpf_get_current_cgroup_id()};
    return refuse(&who, &refusal);
}
