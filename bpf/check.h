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

/*
 * The kernel verifies a copy of the check for each of twenty hooks. So the operations are split
 * into families, and a hook gets only the code for its own.
 */
enum file_family {
    FAMILY_CONTENT, /* read, write and exec */
    FAMILY_NAME,    /* create, remove, rename and link */
    FAMILY_OTHER,   /* attributes and unix sockets */
};

/* Each returns 0 or -errno for scratch->request, and logs it in each layer. */
int check_content(const struct principal *who, struct scratch *scratch);
int check_name(const struct principal *who, struct scratch *scratch);
int check_other(const struct principal *who, struct scratch *scratch);
/* Records the task as the owner of what an allowed call is about to create, move or link. */
int record_ownership(const struct principal *who, struct scratch *scratch);

/* The steps of a check. If the file is in /proc/PID, the first finds that process's principal. */
int find_process(struct scratch *scratch);
/* Completes scratch->place, and copies it into scratch->places. */
int add_file_facts(const struct plan *plan, struct scratch *scratch);
/* Each returns 0 or -errno for scratch->request, from scratch->places. */
int content_verdict(const struct plan *plan, struct scratch *scratch);
int name_verdict(const struct plan *plan, const struct scratch *scratch);
int other_verdict(const struct scratch *scratch);
int send_file_event(const struct plan *plan, struct scratch *scratch, int error);

static __always_inline int check_file(const struct principal *who,
                                      const struct file_request *request)
{
    struct scratch *scratch = take_scratch();
    if (!scratch)
        return -EACCES;
    scratch->request = *request;
    __u32 op = request->op;
    int error = op <= EVENT_EXEC   ? check_content(who, scratch)
                : op <= EVENT_LINK ? check_name(who, scratch)
                                   : check_other(who, scratch);
    if (!error && (op == EVENT_CREATE || op == EVENT_RENAME || op == EVENT_LINK ||
                   request->flags & REQUEST_UNNAMED))
        record_ownership(who, scratch);
    return_scratch(scratch);
    return hook_result(error);
}
