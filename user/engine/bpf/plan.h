/* A policy compiled into what the kernel's maps hold. Making one needs no privilege. */
#pragma once

#include "base/descriptors.h"
#include "base/error.h"
#include "bpf/shared.h"
#include "engine/route.h"
#include "policy/model.h"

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
    size_t serial_offset; /* where in a key the plan's serial goes */
    size_t limit;         /* entries for one plan */
    size_t room;          /* entries for all sandboxes, and as many again for the scopes */
};

extern const struct table_shape table_shapes[TABLE_COUNT];

struct table {
    void *keys;
    void *values;
    size_t count;
    size_t capacity;
};

struct compiled_plan {
    /* All but its identity, the serials in keys, and the addresses, which installing fills in. */
    struct plan head;
    struct table tables[TABLE_COUNT];
    size_t anchor_count;
    int anchor_fds[MAX_ANCHORS];
    size_t inherited_count;
    int inherited_fds[MAX_INHERITED];
};

/* Where connections to names and DNS queries are sent. All zeroes where there is no gateway. */
struct gateway_routing {
    const struct route *routes;
    size_t route_count;
    struct listening_ports gateways[2];
};

struct plan_options {
    const struct policy *policy;
    bool audit;
    bool log_allowed;
    bool network_only;
    const struct inherited_fds *fds; /* the command may open these again by name; NULL for none */
    struct gateway_routing routing;
};

struct plan_size {
    size_t entries[TABLE_COUNT];
};

/* Compiles a plan only to count its entries, which may be too many. */
int plan_measure(const struct plan_options *options, struct plan_size *out, struct error *error);
/* -E2BIG if one plan may not have so many. */
int plan_check_size(const struct plan_size *size, struct error *error);

struct compiled_plan *plan_new(void);
/* Opens the anchors with the process's present rights. */
int plan_compile(const struct plan_options *options, struct compiled_plan **out,
                 struct error *error);
void plan_free(struct compiled_plan **plan);

/* Appends an entry with a zeroed value, and gives the value, which moves at the next append. */
void *table_add(struct compiled_plan *plan, enum plan_table table, const void *key);
