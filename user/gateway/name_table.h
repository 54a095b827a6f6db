/* Gives each name that DNS allowed an index, for good. All zeroes is an empty table. */
#pragma once

#include <stdint.h>

#include "base/alloc.h"

struct name_table {
    void *tree;
    VECTOR(struct named_index *) by_index;
};

/* 0 when the table is full. */
uint32_t name_table_index(struct name_table *table, const char *name);
/* NULL for an index that no name has. */
const char *name_table_name(const struct name_table *table, uint32_t index);
