/* The full check of a file operation, under every policy that binds the task. */
#pragma once

#include "bpf/locate.h"

/* User space sets the size from the number of processors. */
DEFINE_MAP(scratches, BPF_MAP_TYPE_ARRAY, __u32, struct scratch, 1, 0);
DEFINE_MAP(spare_scratches, BPF_MAP_TYPE_TASK_STORAGE, int, struct scratch, 0, BPF_F_NO_PREALLOC);

static __always_inline struct scratch *try_scratch(__u32 index)
{
    struct scratch *scratch = bpf_map_lookup_elem(&scratches, &index);
    return scratch && !__sync_lock_test_and_set(&scratch->busy, 1) ? scratch : NULL;
}

/* A hook can be preempted, so a per-processor buffer needs a busy flag and a fallback. */
static __always_inline struct scratch *take_scratch(void)
{
    __u32 processor = bpf_get_smp_processor_id();
    struct scratch *scratch = NULL;
#pragma clang loop unroll(full)
    for (__u32 i = 0; i < SCRATCH_TRIES; i++) {
        barrier_var(scratch);
        if (!scratch)
            scratch = try_scratch((processor + i) % globals.scratch_count);
    }
    if (!scratch)
        scratch = bpf_task_storage_get(&spare_scratches, bpf_get_current_task_btf(), NULL,
                                       BPF_LOCAL_STORAGE_GET_F_CREATE);
    return scratch;
}

static __always_inline void return_scratch(struct scratch *scratch)
{
    __sync_lock_test_and_set(&scratch->busy, 0);
}

/* Returns 0 or -errno for scratch->request, from scratch->places. */
int file_verdict(const struct plan *plan, const struct scratch *scratch);
int check_file(const struct principal *who, const struct file_request *request);
