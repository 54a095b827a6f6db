#include "gateway/name_table.h"

#include <string.h>

#include "engine/route.h"

uint32_t name_table_index(struct hash_table *names, const char *name)
{
    bool is_full = names->entries.count == ROUTE_FIRST_HOSTS_INDEX - 1;
    return is_full ? hash_table_find(names, name, strlen(name))
                   : hash_table_add(names, name, strlen(name));
}

const char *name_table_name(const struct hash_table *names, uint32_t index)
{
    return index && index <= names->entries.count ? hash_table_key(names, index) : NULL;
}
