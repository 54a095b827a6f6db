#pragma once

#include <linux/types.h>

/* The policies that apply to a task, or that applied to an object's maker. Zeroes mean none. */
struct principal {
    __u64 sandbox;    /* the innermost sandbox's cgroup id, a CONTAINER_KEY, or 0 */
    __u32 scopes;     /* a bit for each host scope */
    __u32 generation; /* of the host configuration that assigned those bits */
};
