#include "init/network/udp_filter.h"

#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <sys/pidfd.h>

#include "init/network/holders.h"
#include "init/network/records.h"

enum {
    LOOPBACK_INDEX = 1,
    MAPPED_PREFIX_BITS = 96,
    NEXT_RULE = UINT8_MAX, /* a jump that end_rule fills in */
};

#define PASS UINT32_MAX
#define DROP 0

typedef VECTOR(struct sock_filter) program;

/* The offset is from the UDP header, or from SKF_NET_OFF or SKF_AD_OFF. */
static void load(program *out, uint16_t size, long offset)
{
    *VECTOR_PUSH(out) = (struct sock_filter)BPF_STMT(BPF_LD | size | BPF_ABS, (uint32_t)offset);
}

static void require_bits(program *out, uint32_t mask, uint32_t value)
{
    if (mask != UINT32_MAX)
        *VECTOR_PUSH(out) = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask);
    *VECTOR_PUSH(out) = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, value & mask, 0, NEXT_RULE);
}

static void require_port(program *out, long offset, uint16_t first, uint16_t last)
{
    if (first == 0 && last == UINT16_MAX)
        return;
    load(out, BPF_H, offset);
    *VECTOR_PUSH(out) = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE, first, 0, NEXT_RULE);
    *VECTOR_PUSH(out) = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGT, last, NEXT_RULE, 0);
}

static void end_rule(program *out, uint32_t verdict)
{
    for (size_t i = out->count; i-- && BPF_CLASS(out->items[i].code) != BPF_RET;) {
        struct sock_filter *step = &out->items[i];
        step->jt = step->jt == NEXT_RULE ? (uint8_t)(out->count - i) : 0;
        step->jf = step->jf == NEXT_RULE ? (uint8_t)(out->count - i) : 0;
    }
    *VECTOR_PUSH(out) = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, verdict);
}

static void add_address_rule(program *out, const struct address_rule *rule)
{
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&rule->prefix) && rule->prefix_length >= MAPPED_PREFIX_BITS;
    long source = is_ipv4 ? (long)offsetof(struct iphdr, saddr) - MAPPED_PREFIX_BITS / 8
                          : (long)offsetof(struct ip6_hdr, ip6_src);
    load(out, BPF_B, SKF_NET_OFF);
    require_bits(out, 0xf0, is_ipv4 ? 0x40 : 0x60);
    for (unsigned bit = is_ipv4 ? MAPPED_PREFIX_BITS : 0; bit < rule->prefix_length; bit += 32) {
        unsigned kept = rule->prefix_length - bit;
        load(out, BPF_W, SKF_NET_OFF + source + bit / 8);
        require_bits(out, kept < 32 ? ~(UINT32_MAX >> kept) : UINT32_MAX,
                     ntohl(rule->prefix.s6_addr32[bit / 32]));
    }
    require_port(out, offsetof(struct udphdr, source), rule->first_port, rule->last_port);
    end_rule(out, rule->deny ? DROP : PASS);
}

static void add_rules(program *out, const struct policy *policy)
{
    size_t start = out->count;
    VECTOR_FOR_EACH (rule, &policy->addresses)
        if (rule->deny && rule->protocols & NET_UDP)
            add_address_rule(out, rule);
    size_t denials_end = out->count;
    VECTOR_FOR_EACH (rule, &policy->addresses)
        if (!rule->deny && rule->protocols & NET_UDP)
            add_address_rule(out, rule);
    VECTOR_FOR_EACH (rule, &policy->listens) {
        require_port(out, offsetof(struct udphdr, dest), rule->first_port, rule->last_port);
        end_rule(out, PASS);
    }
    if (out->count == denials_end)
        out->count = start;
}

static int attach(int socket, const struct policy *policy)
{
    program steps = {0};
    load(&steps, BPF_W, SKF_AD_OFF + SKF_AD_IFINDEX);
    require_bits(&steps, UINT32_MAX, LOOPBACK_INDEX);
    end_rule(&steps, PASS);
    if (policy)
        add_rules(&steps, policy);
    end_rule(&steps, DROP);
    AUTO_FREE struct sock_filter *items = steps.items;
    struct sock_fprog filter = {(unsigned short)steps.count, items};
    if (steps.count > BPF_MAXINSNS)
        return -E2BIG;
    return setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) < 0 ? -errno
                                                                                         : 0;
}

/* If the rules are too many for a filter, only this machine is heard. */
int udp_filter_attach(int socket, const struct policy *policy)
{
    return attach(socket, policy) == 0 ? 0 : attach(socket, NULL);
}

static void update_one(pid_t process, int fd, uint64_t inode, void *policy)
{
    HOLD_RECORDS;
    const struct socket_record *record = records_find(inode, 0);
    if (!record || !record->is_own_udp)
        return;
    AUTO_CLOSE int pidfd = pidfd_open(process, 0);
    AUTO_CLOSE int copy = pidfd_getfd(pidfd, fd, 0);
    if (socket_cookie(copy) == record->cookie)
        (void)udp_filter_attach(copy, policy);
}

void udp_filter_update_all(const struct policy *policy)
{
    holders_visit(update_one, (void *)policy);
}
