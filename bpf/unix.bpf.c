/* Unix sockets: the sandbox's own, and the outside ones that a rule names. */
#include "bpf/check.h"
#include "bpf/refuse.h"
#include "bpf/socket_state.h"

/* The name is in scratch->name and in the event's text. */
__noinline int abstract_verdict(const struct plan *plan, struct scratch *scratch)
{
    if (!plan || !scratch)
        return -EACCES;
    if (plan_contains(plan, &scratch->request.owner))
        return 0;
    hash_name(plan, scratch);
    const struct node *rule = find_node(plan, NODE_ABSTRACT, 0, scratch->name_hash);
    int error = rule && rule->effects == EFFECT_CONNECT ? 0 : -EACCES;
    if (wants_event(plan, error))
        send_event(plan, &scratch->event, sizeof(scratch->event) + (scratch->name_length & 127),
                   error);
    return enforced(plan, error);
}

DEFINE_LAYERED(check_abstract_in_layers, abstract_verdict)

__noinline int check_abstract(const struct principal *who, const struct file_request *request,
                              __u64 address)
{
    if (!who || !request)
        return -EACCES;
    struct scratch *scratch = take_scratch();
    if (!scratch)
        return -EACCES;
    /* The family and the leading NUL come first. */
    __u64 length = address ? READ(struct unix_address, address, len) - 3 : 0;
    void *name = (void *)(address + bpf_core_field_offset(struct unix_address, name) + 3);
    length &= 127;
    bpf_probe_read_kernel(scratch->name, (__u32)length, name);
    bpf_probe_read_kernel(scratch->text, (__u32)length, name);
    __builtin_memset(&scratch->name[length], 0, 8);
    scratch->name_length = (__u32)length;
    scratch->request = *request;
    scratch->event = (struct event){.op = (__u8)request->op,
                                    .subject = SUBJECT_ABSTRACT_SOCKET,
                                    .text_length = {(__u16)length}};
    describe_current(&scratch->event);
    struct principal rest = *who;
    long result = check_abstract_in_layers(&rest, scratch);
    return_scratch(scratch);
    return (int)result;
}

static __always_inline int check_peer(const struct principal *who, struct sock *peer, __u32 op)
{
    __u64 address = address_of(peer);
    struct file_request request = {.op = op, .owner = maker_of(peer)};
    if (request.owner.sandbox == who->sandbox && !who->scopes)
        return 0;
    request.at[0].dentry = READ(struct unix_sock, address, path.dentry);
    if (!request.at[0].dentry)
        return hook_result(check_abstract(who, &request, READ(struct unix_sock, address, addr)));
    /* This is the server's mount. If it is of another namespace, the check finds one of ours. */
    __u64 mount = READ(struct unix_sock, address, path.mnt);
    request.at[0].mount = is_in_own_namespace(mount_of(mount)) ? mount : 0;
    return check_file(who, &request);
}

/* ps, kill and reload reach a launcher or the daemon through these sockets. No rule allows them. */
static __noinline int check_control_socket(const struct principal *who, __u64 listener)
{
    __u64 address = READ(struct unix_sock, listener, addr);
    __u64 name = address + bpf_core_field_offset(struct unix_address, name) + sizeof(short);
    if (!address || first_word((void *)name) != WORD(0, 'b', 'p', 'f', 's', 'b', 'x', '/'))
        return 0;
    struct refusal refusal = {.event = {.op = EVENT_CONNECT, .subject = SUBJECT_CONTROL_SOCKET},
                              .error = -EACCES};
    return refuse(who, &refusal);
}

SEC("lsm/unix_stream_connect")
int BPF_PROG(unix_stream_connect, struct sock *sock, struct sock *listener)
{
    struct principal who;
    if (!find_current(&who))
        return 0;
    int error = hook_result(check_control_socket(&who, address_of(listener)));
    return error ? error : check_peer(&who, listener, EVENT_CONNECT);
}

SEC("lsm/unix_may_send")
int BPF_PROG(unix_may_send, struct socket *socket, struct socket *receiver)
{
    struct principal who;
    struct sock *peer = receiver->sk;
    if (!find_current(&who))
        return 0;
    if (!peer)
        return -ECONNREFUSED;
    /* connect(2) was already checked, and a peer that connected to this socket may be answered. */
    __u64 from = READ(struct socket, address_of(socket), sk);
    __u64 to = address_of(peer);
    if (READ(struct unix_sock, from, peer) == to || READ(struct unix_sock, to, peer) == from)
        return 0;
    return check_peer(&who, peer, EVENT_SEND);
}
