#include "init/network/flows.h"

#include "base/hash_table.h"
#include "init/network/records.h"

enum {
    FLOWS_PER_TABLE = 4096
};

struct flow {
    uint64_t socket;
    struct in6_addr address;
    uint64_t port;
};

/* Under the records' lock. When the newer table is full, the older one is dropped. */
static struct hash_table newer, older;
static uint64_t distrusted[(UINT16_MAX + 1) / 64];

void flows_distrust_port(uint16_t port)
{
    HOLD_RECORDS;
    distrusted[port / 64] |= 1ULL << port % 64;
}

void flows_add(uint64_t socket, const struct endpoint *peer)
{
    struct flow flow = {socket, peer->address, peer->port};
    HOLD_RECORDS;
    if (distrusted[peer->port / 64] & 1ULL << peer->port % 64)
        return;
    if (newer.entries.count == FLOWS_PER_TABLE) {
        hash_table_free(&older);
        older = newer;
        newer = (struct hash_table){0};
    }
    (void)hash_table_add(&newer, &flow, sizeof(flow));
}

bool flows_have(uint64_t socket, const struct endpoint *peer)
{
    struct flow flow = {socket, peer->address, peer->port};
    HOLD_RECORDS;
    return hash_table_find(&newer, &flow, sizeof(flow)) ||
           hash_table_find(&older, &flow, sizeof(flow));
}
