#include "gateway/admission.h"

#include <openssl/crypto.h>
#include <string.h>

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

struct senders {
    struct hash_table keys;
    VECTOR(uint64_t) inodes; /* one for each key */
};

static int netlink = -1;
static uid_t own_uid;
static struct senders newer, older;

static bool has_ticket(const struct gateway *gateway)
{
    static const struct gateway_ticket none;
    return CRYPTO_memcmp(&gateway->settings.ticket, &none, sizeof(none)) != 0;
}

static bool read_greeting(const struct gateway *gateway, const void *bytes, size_t length,
                          struct gateway_greeting *out)
{
    if (length != sizeof(*out))
        return false;
    memcpy(out, bytes, length);
    return !CRYPTO_memcmp(&gateway->settings.ticket, &out->ticket, sizeof(out->ticket));
}

void admission_set_up(void)
{
    netlink = socket_lookup_open();
    own_uid = getuid();
}

bool admission_is_own_user(const struct gateway *gateway, const struct gateway_client *client)
{
    struct found_socket found = {0};
    /* A socket that has been closed has no inode, and reads as root's. */
    return has_ticket(gateway) || (socket_lookup_from(netlink, IPPROTO_TCP, &client->source,
                                                      &client->gateway, &found) == 0 &&
                                   found.inode && found.uid == own_uid);
}

static struct gateway_client locate(uint32_t protocol, int fd, const struct sockaddr *sender)
{
    union socket_address own = {.v6 = {0}};
    (void)getsockname(fd, &own.any, &(socklen_t){sizeof(own)});
    return (struct gateway_client){protocol, endpoint_of(sender), endpoint_of(&own.any), 0};
}

bool admission_of_connection(const struct gateway *gateway, int fd, const struct sockaddr *sender,
                             struct arrival *out)
{
    *out = (struct arrival){.client = locate(IPPROTO_TCP, fd, sender)};
    if (!has_ticket(gateway)) {
        uint32_t offset = ntohl(out->client.source.address.s6_addr32[3]) - GATEWAY_PORT_SOURCE;
        out->asked_port = offset <= UINT16_MAX ? (uint16_t)offset : 0;
        return true;
    }
    struct gateway_greeting greeting;
    uint8_t bytes[sizeof(greeting)];
    if (!read_greeting(gateway, bytes, (size_t)recv(fd, bytes, sizeof(bytes), 0), &greeting))
        return false;
    out->client.inode = greeting.inode;
    out->asked_port = (uint16_t)greeting.port;
    return true;
}

static struct sender identify(const struct gateway_client *client)
{
    struct found_socket found = {0};
    (void)socket_lookup(netlink, IPPROTO_UDP, &client->source, client->gateway.port, &found);
    return (struct sender){client->source.address, client->source.port, found.cookie};
}

static bool recall(const struct senders *senders, const struct sender *key, uint64_t *inode)
{
    uint32_t number = hash_table_find(&senders->keys, key, sizeof(*key));
    if (number)
        *inode = senders->inodes.items[number - 1];
    return number != 0;
}

static void remember(const struct sender *key, uint64_t inode)
{
    if (newer.inodes.count == SENDERS_PER_TABLE) {
        hash_table_free(&older.keys);
        free(older.inodes.items);
        older = newer;
        newer = (struct senders){0};
    }
    uint32_t number = hash_table_add(&newer.keys, key, sizeof(*key));
    if (number > newer.inodes.count)
        (void)VECTOR_PUSH(&newer.inodes);
    newer.inodes.items[number - 1] = inode;
}

bool admission_of_datagram(const struct gateway *gateway, int fd, const struct sockaddr *sender,
                           const uint8_t *bytes, size_t length, struct gateway_client *out)
{
    *out = locate(IPPROTO_UDP, fd, sender);
    if (!has_ticket(gateway))
        return true;
    struct sender key = identify(out);
    struct gateway_greeting greeting;
    if (!read_greeting(gateway, bytes, length, &greeting))
        return recall(&newer, &key, &out->inode) || recall(&older, &key, &out->inode);
    remember(&key, greeting.inode);
    return false;
}
