#include "gateway/name_table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "engine/route.h"

struct named_index {
    const char *name;
    uint32_t index;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct named_index *)left)->name,
                  ((const struct named_index *)right)->name);
}

uint32_t name_table_index(struct name_table *table, const char *name)
{
    struct named_index **known =
        tfind(&(struct named_index){.name = name}, &table->tree, compare_names);
    if (known)
        return (*known)->index;
    uint32_t index = (uint32_t)table->by_index.count + 1;
    if (index == ROUTE_FIRST_HOSTS_INDEX)
        return 0;
    struct named_index *entry = xcalloc(1, sizeof(*entry));
    *entry = (struct named_index){xstrdup(name), index};
    *VECTOR_PUSH(&table->by_index) = entry;
    if (!tsearch(entry, &table->tree, compare_names))
        abort();
    return index;
}

const char *name_table_name(const struct name_table *table, uint32_t index)
{
    return index && index <= table->by_index.count ? table->by_index.items[index - 1]->name : NULL;
}
