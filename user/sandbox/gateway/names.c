#include "sandbox/gateway/names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    MAX_BINDINGS = 1 << 16,
};

struct binding {
    struct in6_addr address; /* first, so that an address serves as a key */
    char name[];
};

static int compare_addresses(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct in6_addr));
}

void address_names_set(struct address_names *names, const struct in6_addr *address,
                       const char *name)
{
    if (names->count == MAX_BINDINGS)
        address_names_free(names);
    size_t size = strlen(name) + 1;
    struct binding *binding = xcalloc(1, sizeof(*binding) + size);
    binding->address = *address;
    memcpy(binding->name, name, size);

    struct binding **place = tsearch(binding, &names->tree, compare_addresses);
    if (!place)
        abort();
    if (*place == binding)
        names->count++;
    else
        free(*place);
    *place = binding;
}

const char *address_names_get(const struct address_names *names, const struct in6_addr *address)
{
    struct binding **place = tfind(address, &names->tree, compare_addresses);
    return place ? (*place)->name : NULL;
}

void address_names_free(struct address_names *names)
{
    tdestroy(names->tree, free);
    *names = (struct address_names){0};
}
