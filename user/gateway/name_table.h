/* Gives each name that DNS allowed a route index, which it keeps for the sandbox's life. */
#pragma once

#include "base/hash_table.h"

/* Returns 0 if the name is new and no index is left. */
uint32_t name_table_index(struct hash_table *names, const char *name);
/* Returns NULL for an index that no name has. Valid until a name is added. */
const char *name_table_name(const struct hash_table *names, uint32_t index);
