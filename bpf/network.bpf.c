/* connect, sendmsg and bind of TCP and UDP sockets, and hiding a redirection from the task. */
#include <linux/in6.h>

#include "bpf/network.h"

enum {
    REFUSE,
    ALLOW
};

const volatile int is_for_host = false;

static __always_inline struct address user_address(const struct bpf_sock_addr *call,
                                                   const int family)
{
    if (family == AF_INET)
        return from_ipv4(call->user_ip4);
    const volatile __u32 *words = call->user_ip6;
    return (struct address){{words[0], words[1], words[2], words[3]}};
}

static __always_inline void set_user_address(struct bpf_sock_addr *call, const int family,
                                             const struct address *address, __u16 port)
{
    volatile __u32 *words = call->user_ip6;
    if (family == AF_INET) {
        call->user_ip4 = address->words[3];
    } else {
        words[0] = address->words[0];
        words[1] = address->words[1];
        words[2] = address->words[2];
        words[3] = address->words[3];
    }
    call->user_port = bpf_htons(port);
}

static __always_inline struct address loopback_like(const struct address *address)
{
    return is_ipv4(address) ? from_ipv4(bpf_htonl(INADDR_LOOPBACK))
                            : (struct address){{0, 0, 0, bpf_htonl(1)}};
}

/* The unspecified address reaches this host, so it is checked as the loopback address. */
static __always_inline void read_call(const struct bpf_sock_addr *call, const int family,
                                      struct event *event)
{
    event->subject = SUBJECT_ADDRESS;
    event->protocol = call->type == SOCK_STREAM ? PROTOCOL_TCP : PROTOCOL_UDP;
    event->port = bpf_ntohs((__u16)call->user_port);
    event->address = user_address(call, family);
    if (is_ipv4(&event->address) ? !event->address.words[3] : is_ipv6_number(&event->address, 0))
        event->address = loopback_like(&event->address);
}

static __always_inline int fail(int error)
{
    bpf_set_retval(hook_result(error));
    return REFUSE;
}

static __always_inline void look_for_listener(struct bpf_sock_addr *call,
                                              struct net_request *request)
{
    __u16 source_port = (__u16)call->sk->src_port;
    if (is_loopback(&request->event.address))
        find_listener(call, request, request->event.protocol == PROTOCOL_UDP ? source_port : 0);
}

static __always_inline void follow_redirection(struct socket_state *state,
                                               struct net_request *request)
{
    struct event *to = &request->event;
    state->asked = to->address;
    state->asked_port = to->port;
    to->port = state->actual_port = (__u16)request->new_port;
    to->address = request->new_address ? from_ipv4(bpf_htonl(request->new_address))
                                       : loopback_like(&to->address);
    request->gateway = GATEWAY_NONE;
    request->listener = LISTENER_UNKNOWN;
    request->is_reply = false;
}

static __always_inline int check_call(struct bpf_sock_addr *call, struct socket_state *state,
                                      const struct principal *who, struct net_request *request)
{
    struct principal sandboxes = {.sandbox = who->sandbox};
    int result = destination_verdict(&sandboxes, request);
    if (result == LAYER_REDIRECTED) {
        /* The inner sandbox's maker chose the new destination, so the outer layers check it. */
        follow_redirection(state, request);
        if (sandboxes.sandbox || who->scopes)
            look_for_listener(call, request);
        result = destination_verdict(&sandboxes, request);
    }
    if (!result && who->scopes)
        result = check_in_scopes(who, request);
    if (result != LAYER_REDIRECTED)
        return result;
    follow_redirection(state, request);
    return 0;
}

/* This fails for a socket that the task has bound, whose connection the gateway then refuses. */
static __always_inline void put_port_in_source(struct bpf_sock_addr *call, const int family,
                                               __u16 port)
{
    struct address source = from_ipv4(bpf_htonl(GATEWAY_PORT_SOURCE + port));
    if (family == AF_INET) {
        struct sockaddr_in local = {.sin_family = AF_INET, .sin_addr = {source.words[3]}};
        bpf_bind(call, (void *)&local, sizeof(local));
    } else {
        struct sockaddr_in6 local = {.sin6_family = AF_INET6};
        __builtin_memcpy(&local.sin6_addr, &source, sizeof(source));
        bpf_bind(call, (void *)&local, sizeof(local));
    }
}

static __always_inline int check_destination(struct bpf_sock_addr *call, const int family,
                                             const __u8 op)
{
    struct bpf_sock *socket = call->sk;
    struct socket_state *state = state_of(socket);
    /* A connected socket that sends control messages comes here with no address. */
    if ((op == EVENT_SEND && !call->user_port) || is_checked_elsewhere(state))
        return ALLOW;
    /* If an unconfined task holds the socket, the rules of the task that made it apply. */
    struct principal who = {0};
    if (!find_current(&who) && state) {
        who = state->owner;
        principal_renew(&who);
    }
    if (!is_confined(&who))
        return is_for_host ? ALLOW : fail(-EPERM);
    if (!state && !(state = set_socket_owner(socket, &who)))
        return fail(-ENOMEM);

    struct net_request request = {.event = {.op = op}};
    struct event *to = &request.event;
    read_call(call, family, to);
    if (family == AF_INET && !is_for_host && to->address.words[3] == bpf_htonl(CANARY_ADDRESS))
        return fail(-CANARY_ERRNO);
    look_for_listener(call, &request);
    request.is_reply = is_reply(bpf_get_socket_cookie(call), to);
    describe_current(to);
    int result = check_call(call, state, &who, &request);
    if (result)
        return fail(result);
    state->recheck |= request.recheck;
    if (op == EVENT_CONNECT && request.new_address >= GATEWAY_NETWORK + GATEWAY_ANY_PORT_ROUTE)
        put_port_in_source(call, family, state->asked_port);
    set_user_address(call, family, &to->address, to->port);
    return ALLOW;
}

/* With SO_REUSEPORT or SO_REUSEADDR, a second socket could take an outside service's traffic. */
static __always_inline int check_bind(struct bpf_sock_addr *call, const int family)
{
    struct net_request request = {0};
    struct principal who;
    read_call(call, family, &request.event);
    if (!request.event.port || !find_current(&who) || !who.sandbox ||
        is_container(who.sandbox) != (bool)is_for_host)
        return ALLOW;
    find_listener(call, &request, 0);
    struct principal rest = who;
    const struct plan *plan = take_layer(&rest);
    if (request.listener == LISTENER_NONE ||
        (plan && (plan->flags & PLAN_AUDIT || plan_contains(plan, &request.listener_owner))))
        return ALLOW;
    /* Programs find a free port by trying bind(2), and most would get this error outside too. */
    request.event = (struct event){.op = EVENT_LISTEN,
                                   .subject = SUBJECT_OUTSIDE_PORT,
                                   .number = request.event.port,
                                   .facts = {FACT_PROBE}};
    describe_current(&request.event);
    log_and_enforce(plan, &request.event, -EADDRINUSE);
    return fail(-EADDRINUSE);
}

static __always_inline int restore_peer(struct bpf_sock_addr *call, const int family)
{
    const struct socket_state *state = state_of(call->sk);
    struct address peer = user_address(call, family);
    if (state && state->actual_port && bpf_ntohs((__u16)call->user_port) == state->actual_port &&
        is_loopback(&peer))
        set_user_address(call, family, &state->asked, state->asked_port);
    return ALLOW;
}

SEC("cgroup/sock_create")
int sock_create(struct bpf_sock *socket)
{
    struct principal who = {0};
    __u32 number = current_generation();
    if (number && is_known_unconfined(number))
        return ALLOW;
    if (!find_current(&who) && number)
        find_gateway_scopes(&who);
    return !is_confined(&who) || set_socket_owner(socket, &who) ? ALLOW : REFUSE;
}

#define FOR_BOTH_FAMILIES(name, function, ...)                                                     \
    SEC("cgroup/" #name "4")                                                                       \
    int name##4(struct bpf_sock_addr * call)                                                       \
    {                                                                                              \
        return function(call, AF_INET, ##__VA_ARGS__);                                             \
    }                                                                                              \
    SEC("cgroup/" #name "6")                                                                       \
    int name##6(struct bpf_sock_addr * call)                                                       \
    {                                                                                              \
        return function(call, AF_INET6, ##__VA_ARGS__);                                            \
    }

FOR_BOTH_FAMILIES(connect, check_destination, EVENT_CONNECT)
FOR_BOTH_FAMILIES(sendmsg, check_destination, EVENT_SEND)
FOR_BOTH_FAMILIES(bind, check_bind)
FOR_BOTH_FAMILIES(recvmsg, restore_peer)
FOR_BOTH_FAMILIES(getpeername, restore_peer)
