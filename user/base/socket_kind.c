#include "base/socket_kind.h"

#include <sys/socket.h>

void socket_kind_describe(struct buffer *out, uint32_t family, uint32_t type, uint32_t protocol)
{
    static const char *const families[] = {
        [AF_INET] = "inet",           [AF_INET6] = "inet6",
        [AF_NETLINK] = "netlink",     [AF_PACKET] = "packet",
        [AF_BLUETOOTH] = "bluetooth", [AF_ALG] = "alg",
        [AF_VSOCK] = "vsock",         [AF_XDP] = "xdp",
    };
    static const char *const types[] = {[SOCK_STREAM] = "stream",
                                        [SOCK_DGRAM] = "dgram",
                                        [SOCK_RAW] = "raw",
                                        [SOCK_SEQPACKET] = "seqpacket"};
    if (family < ARRAY_SIZE(families) && families[family])
        buffer_add_text(out, families[family]);
    else
        buffer_printf(out, "family %u", family);
    if (type < ARRAY_SIZE(types) && types[type])
        buffer_printf(out, " %s", types[type]);
    else
        buffer_printf(out, " type %u", type);
    buffer_printf(out, " protocol %u", protocol);
}
