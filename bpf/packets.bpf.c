/* Checks that need the packet: who connects to a listener, and where a datagram really goes. */
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include "bpf/network.h"

enum {
    DROP,
    PASS
};

struct packet {
    struct address source;
    struct address destination;
    __be16 ports[2];
    __u32 is_ipv6;
    __u32 has_options;
    __u32 protocol; /* 0 for anything but plain TCP and UDP */
};

static __always_inline bool read_packet(struct __sk_buff *skb, struct packet *packet)
{
    __u32 length = sizeof(struct ipv6hdr);
    __u8 protocol = 0;
    packet->is_ipv6 = skb->protocol != bpf_htons(ETH_P_IP);
    if (packet->is_ipv6) {
        if (bpf_skb_load_bytes(skb, offsetof(struct ipv6hdr, nexthdr), &protocol, 1) ||
            bpf_skb_load_bytes(skb, offsetof(struct ipv6hdr, saddr), &packet->source,
                               2 * sizeof(struct address)))
            return false;
        packet->has_options = protocol != IPPROTO_TCP && protocol != IPPROTO_UDP &&
                              protocol != IPPROTO_ESP && protocol != IPPROTO_AH;
    } else {
        struct iphdr header;
        if (bpf_skb_load_bytes(skb, 0, &header, sizeof(header)))
            return false;
        protocol = header.protocol;
        length = header.ihl * 4U;
        packet->has_options = length != sizeof(header);
        packet->source = from_ipv4(header.saddr);
        packet->destination = from_ipv4(header.daddr);
    }
    if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP)
        packet->protocol = protocol == IPPROTO_TCP ? PROTOCOL_TCP : PROTOCOL_UDP;
    return !bpf_skb_load_bytes(skb, length, packet->ports, sizeof(packet->ports));
}

/* Returns whether this set of programs has to check the socket. */
static __always_inline bool find_owner(const struct socket_state *state, struct principal *who)
{
    if (!state || is_checked_elsewhere(state))
        return false;
    *who = state->owner;
    return principal_renew(who);
}

static __always_inline bool find_receiver(struct bpf_sock *socket, struct principal *who)
{
    const struct socket_state *state = state_of(socket);
    if (state || !is_for_host || !globals.container_slots)
        return find_owner(state, who);
    *who = (struct principal){.sandbox = container_at(bpf_sk_cgroup_id(socket))};
    return who->sandbox;
}

static __always_inline int drop_in_layer(const struct plan *plan, struct event *event)
{
    return log_and_enforce(plan, event, -EPERM);
}

DEFINE_LAYERED(drop_in_layers, drop_in_layer)

static __noinline int refuse_options(struct principal *who, struct event *event)
{
    *event = (struct event){.op = EVENT_SEND, .subject = SUBJECT_IP_OPTIONS};
    return hook_result(drop_in_layers(who, event));
}

SEC("cgroup_skb/egress")
int egress(struct __sk_buff *skb)
{
    struct bpf_sock *socket = skb->sk ? bpf_sk_fullsock(skb->sk) : NULL;
    const struct socket_state *state = socket ? state_of(socket) : NULL;
    struct principal who;
    if (!state || !find_owner(state, &who))
        return PASS;
    struct packet packet = {0};
    struct net_request request;
    /* A source route sends the packet first to a host that connect never saw. */
    if (!read_packet(skb, &packet) || packet.has_options)
        return refuse_options(&who, &request.event) ? DROP : PASS;
    if (!state->recheck || (socket->type == SOCK_STREAM && socket->state != BPF_TCP_SYN_SENT))
        return PASS;

    request = (struct net_request){
        .event = {.op = EVENT_CONNECT,
                  .subject = SUBJECT_ADDRESS,
                  .address = packet.destination,
                  .port = bpf_ntohs(packet.ports[1]),
                  .protocol = (__u8)packet.protocol},
        .silent = true,
        .gateway = GATEWAY_NONE,
    };
    if (is_loopback(&packet.destination))
        find_listener(skb, &request,
                      packet.protocol == PROTOCOL_UDP ? bpf_ntohs(packet.ports[0]) : 0);
    if (request.listener == LISTENER_NONE ||
        (request.listener && request.event.port == state->actual_port))
        return PASS;
    request.is_reply = is_reply(bpf_get_socket_cookie(skb), &request.event);
    return destination_verdict(&who, &request) == 0 ? PASS : DROP;
}

/* A task can forge a loopback source, so a reply is allowed only if an outside socket has it. */
static __always_inline bool is_from_local_outsider(struct __sk_buff *skb,
                                                   const struct packet *packet)
{
    if (!is_loopback(&packet->source) || is_ipv4(&packet->source) == (bool)packet->is_ipv6)
        return false;
    struct net_request sender = {.event = {.address = packet->source,
                                           .port = bpf_ntohs(packet->ports[0]),
                                           .protocol = PROTOCOL_UDP}};
    find_listener(skb, &sender, bpf_ntohs(packet->ports[1]));
    return sender.listener == LISTENER_FOUND && !is_confined(&sender.listener_owner);
}

SEC("cgroup_skb/ingress")
int ingress(struct __sk_buff *skb)
{
    struct bpf_sock *socket = skb->sk ? bpf_sk_fullsock(skb->sk) : NULL;
    if (!socket || (socket->type == SOCK_STREAM && socket->state != BPF_TCP_LISTEN))
        return PASS;
    bool is_stream = socket->type == SOCK_STREAM;
    /* A connected UDP socket hears only from a peer that connect allowed. */
    if (!is_stream && socket->state == BPF_TCP_ESTABLISHED)
        return PASS;
    struct principal who;
    bool is_local = skb->ifindex == LOOPBACK_IFINDEX;
    if ((is_local && is_stream) || !find_receiver(socket, &who))
        return PASS;
    struct packet packet = {0};
    if (!read_packet(skb, &packet) || !packet.protocol)
        return principal_is_enforced(&who) ? DROP : PASS;

    if (is_local) {
        if (!is_from_local_outsider(skb, &packet))
            return PASS;
    } else {
        struct net_request request = {.event = {.op = EVENT_LISTEN,
                                                .subject = SUBJECT_ADDRESS,
                                                .address = packet.source,
                                                .number = bpf_ntohs(packet.ports[0]),
                                                .port = bpf_ntohs(packet.ports[1]),
                                                .protocol = (__u8)packet.protocol}};
        if (check_arrival(&who, &request))
            return DROP;
    }
    if (!is_stream) {
        struct flow flow = {.socket = bpf_get_socket_cookie(skb),
                            .address = packet.source,
                            .port = bpf_ntohs(packet.ports[0])};
        __u8 present = true;
        bpf_map_update_elem(&flows, &flow, &present, BPF_NOEXIST);
    }
    return PASS;
}
