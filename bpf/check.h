/* The full check of a file operation, under every policy that binds the task. */
#pragma once

#include "bpf/locate.h"

/* User space sets the size, a power of two, from the number of processors. */
DEFINE_MAP(scratches, BPF_MAP_TYPE_ARRAY, __u32, struct scratch, 1, 0);
DEFINE_MAP(spare_scratches, BPF_MAP_TYPE_TASK_STORAGE, int, struct scratch, 0, BPF_F_NO_PREALLOC);

/* A hook can be preempted, so a per-processor buffer needs a busy flag and a fallback. */
static __always_inline struct scratch *take_scratch(void)
{
    __u32 processor = bpf_get_smp_processor_id();
#pragma clang loop unroll(disable)
    for (__u32 i = 0; i < SCRATCH_TRIES; i++) {
        struct scratch *scratch = LOOK_UP(scratches, (processor + i) & (globals.scratch_count - 1));
        if (scratch && !__sync_lock_test_and_set(&scratch->busy, 1))
            return scratch;
    }
    return bpf_task_storage_get(&spare_scratches, bpf_get_current_task_btf(), NULL,
                                BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline void return_scratch(struct scratch *scratch)
{
    __sync_lock_test_and_set(&scratch->busy, 0);
}

/* Returns 0 or -errno for scratch->request, from scratch->places. */
int file_verdict(const struct plan *plan, const struct scratch *scratch);
/* Returns 0 or -errno for scratch->request, and logs it in each layer. */
int check_layers(const struct principal *who, struct scratch *scratch);
/* Records the task as the owner of what an allowed call is about to create, move or link. */
int record_ownership(const struct principal *who, struct scratch *scratch);

/* This is inline, so that a hook which makes no entries gets no copy of record_ownership. */
static __always_inline int check_file(const struct principal *who,
                                      const struct file_request *request)
{
    struct scratch *scratch = take_scratch();
    if (!scratch)
        return -EACCES;
    scratch->request = *request;
    int error = check_layers(who, scratch);
    if (!error && (request->op == EVENT_CREATE || request->op == EVENT_RENAME ||
                   request->op == EVENT_LINK || request->flags & REQUEST_UNNAMED))
        record_ownership(who, scratch);
    return_scratch(scratch);
    return hook_result(error);
}
