#include "gateway/admission.h"

#include <openssl/crypto.h>

enum {
    /* A resolver sends its queries just after the ticket, so old senders may be forgotten. */
    SENDERS_PER_TABLE = 16384
};

/* The cookie tells the socket from a later one on its port. It is 0 if the kernel does not say. */
struct sender {
    struct in6_addr address;
    uint64_t port;
    uint64_t cookie;
};

static int netlink = -1;
static struct hash_table newer, older;

static bool has_ticket(const struct gateway *gateway)
{
    static const struct gateway_ticket none;
    return CRYPTO_memcmp(&gateway->settings.ticket, &none, sizeof(none)) != 0;
}

static bool is_ticket(const struct gateway *gateway, const void *bytes, size_t length)
{
    return length == sizeof(struct gateway_ticket) &&
           !CRYPTO_memcmp(&gateway->settings.ticket, bytes, length);
}

void admission_set_up(const struct gateway *gateway)
{
    if (has_ticket(gateway))
        netlink = socket_lookup_open();
}

bool admission_of_connection(const struct gateway *gateway, int fd)
{
    struct gateway_ticket shown;
    return !has_ticket(gateway) || (recv(fd, &shown, sizeof(shown), 0) == sizeof(shown) &&
                                    is_ticket(gateway, &shown, sizeof(shown)));
}

static struct sender identify(int fd, const struct sockaddr *address)
{
    union socket_address own = {.v6 = {0}};
    (void)getsockname(fd, &own.any, &(socklen_t){sizeof(own)});
    struct endpoint from = endpoint_of(address);
    struct found_socket found = {0};
    (void)socket_lookup(netlink, IPPROTO_UDP, &from, endpoint_of(&own.any).port, &found);
    return (struct sender){from.address, from.port, found.cookie};
}

bool admission_of_datagram(const struct gateway *gateway, int fd, const struct sockaddr *sender,
                           const uint8_t *bytes, size_t length)
{
    if (!has_ticket(gateway))
        return true;
    struct sender key = identify(fd, sender);
    if (!is_ticket(gateway, bytes, length))
        return hash_table_find(&newer, &key, sizeof(key)) ||
               hash_table_find(&older, &key, sizeof(key));
    if (newer.entries.count == SENDERS_PER_TABLE) {
        hash_table_free(&older);
        older = newer;
        newer = (struct hash_table){0};
    }
    (void)hash_table_add(&newer, &key, sizeof(key));
    return false;
}
