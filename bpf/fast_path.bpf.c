/* The fast path's tests for a name that appears in a restriction. */
#include "bpf/fast_path.h"

__noinline int name_is_filtered(const struct plan *plan, __u64 first_word, __u32 length,
                                __u32 right)
{
    if (!plan)
        return true;
    if (length >= SHORT_NAME)
        first_word = 0;
    else if (length < 8)
        first_word &= (1ULL << length * 8) - 1;
    __u64 hash = name_filter_hash(first_word, length);
    __u64 bits = name_filter_bits(hash, right);
    if ((plan->name_filter[name_filter_cell(hash)] & bits) != bits)
        return false;
    const struct node *node = find_node(plan, NODE_FILTERED, length, first_word);
    return node && node->effects & right;
}

__noinline int affix_is_filtered(const struct plan *plan, __u64 name, __u32 length, __u32 right)
{
    __u8 head[2];
    __u8 tail[2];
    /* For a name of one byte the neighbours are arbitrary, and the filter holds all of them. */
    if (!plan || bpf_probe_read_kernel(head, 2, (void *)name) ||
        bpf_probe_read_kernel(tail, 2, (void *)(name + length - 2)))
        return true;
    return (int)((plan->affix_filter[affix_cell(head[0], head[1], false)] |
                  plan->affix_filter[affix_cell(tail[1], tail[0], true)]) &
                 right);
}
