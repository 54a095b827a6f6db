#include "sandbox/gateway/names.h"

enum {
    MAX_BINDINGS = 1 << 16,
};

void address_names_set(struct address_names *names, const struct in6_addr *address,
                       const char *name)
{
    if (names->names.count == MAX_BINDINGS)
        address_names_free(names);
    uint32_t number = hash_table_add(&names->addresses, address, sizeof(*address));
    if (number > names->names.count)
        (void)VECTOR_PUSH(&names->names);
    free(names->names.items[number - 1]);
    names->names.items[number - 1] = xstrdup(name);
}

const char *address_names_get(const struct address_names *names, const struct in6_addr *address)
{
    uint32_t number = hash_table_find(&names->addresses, address, sizeof(*address));
    return number ? names->names.items[number - 1] : NULL;
}

void address_names_free(struct address_names *names)
{
    hash_table_free(&names->addresses);
    string_list_free(&names->names);
}
