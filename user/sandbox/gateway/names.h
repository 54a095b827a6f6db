/* Remembers which name an address was handed out for. All zeroes is an empty table. */
#pragma once

#include <netinet/in.h>

#include "base/hash_table.h"

struct address_names {
    struct hash_table addresses;
    string_list names; /* one for each address, in the same order */
};

/* Replaces the address's name. Past 65,536 addresses, it forgets all and starts again. */
void address_names_set(struct address_names *names, const struct in6_addr *address,
                       const char *name);
const char *address_names_get(const struct address_names *names, const struct in6_addr *address);
void address_names_free(struct address_names *names);
