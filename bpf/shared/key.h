/* How each key in a plan's tables begins. The tables are tries, which all plans share. */
#pragma once

#include <linux/types.h>

struct key_head {
    __u32 bits; /* how much of the key counts, from the next field on */
    __u32 plan; /* the plan's serial */
};

/* The `bits` of a key that matches only itself. */
#define WHOLE_KEY(size) ((__u32)(8 * ((size) - sizeof(__u32))))
