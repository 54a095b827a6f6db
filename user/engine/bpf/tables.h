/* A plan: a policy in the form that the kernel's maps hold. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/shared.h"

/* The same order as enum programs_map. */
enum plan_table {
    TABLE_NODES,
    TABLE_PATTERNS,
    TABLE_PREFIXES,
    TABLE_NET_RULES,
    TABLE_COUNT,
};

struct table_shape {
    size_t key_size;
    size_t value_size;
    size_t limit; /* entries for one plan */
    size_t room;  /* entries for all sandboxes, and as many again for the scopes */
};

extern const struct table_shape table_shapes[TABLE_COUNT];

struct table {
    void *keys;
    void *values;
    size_t count;
    size_t capacity;
};

struct compiled_plan {
    /* Installing fills in its identity and the kernel addresses, and the head of each key. */
    struct plan head;
    struct table tables[TABLE_COUNT];
    size_t anchor_count;
    int anchor_fds[MAX_ANCHORS]; /* for head.anchors, in the same order */
};

/* What a command inherits, and so may open again by any name, such as /dev/stdout. */
struct inherited_files {
    size_t count;
    int fds[MAX_INHERITED];     /* O_PATH, which holds an inode without keeping a pipe open */
    __u8 rights[MAX_INHERITED]; /* enum file_right */
};

void inherited_files_close(struct inherited_files *files);

struct compiled_plan *plan_new(void);
void plan_free(struct compiled_plan **plan);
/* Appends an entry with a zeroed value, and gives the value, which moves at the next append. */
void *table_add(struct compiled_plan *plan, enum plan_table table, const void *key);
