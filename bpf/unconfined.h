/*
 * A cache of the tasks that no scope or container binds, so that their hooks need not search
 * `marks`. A task takes only a free cell, so each has one writer. It frees it when its mark
 * changes.
 */
#pragma once

#include "bpf/maps.h"
#include "bpf/read.h"

enum {
    UNCONFINED_BITS = 12
};

/* The last three are those of the task's mark. If one has changed, the cell says nothing. */
struct unconfined {
    __u64 task; /* its address, or 0 if the cell is free */
    __u64 cgroup;
    __u32 uid;
    __u32 generation;
};

DEFINE_MAP(unconfined, BPF_MAP_TYPE_ARRAY, __u32, struct unconfined, 1 << UNCONFINED_BITS, 0);

static __always_inline struct unconfined *unconfined_cell(__u64 task)
{
    return LOOK_UP(unconfined, (__u32)task * 0x9e3779b1U >> (32 - UNCONFINED_BITS));
}

static __always_inline bool is_known_unconfined(__u32 generation)
{
    const struct task_struct *task = current_task();
    const struct unconfined *cell = unconfined_cell(address_of(task));
    return cell && cell->task == address_of(task) && cell->generation == generation &&
           cell->uid == task->real_cred->uid.val && cell->cgroup == bpf_get_current_cgroup_id();
}

static __always_inline void unconfined_remember(__u64 task, const struct mark *mark)
{
    struct unconfined *cell = unconfined_cell(task);
    if (cell && !cell->task)
        __sync_val_compare_and_swap(&cell->task, 0, task);
    if (cell && cell->task == task)
        *cell = (struct unconfined){task, mark->cgroup, mark->uid, mark->generation};
}

static __always_inline void unconfined_forget(__u64 task)
{
    struct unconfined *cell = unconfined_cell(task);
    if (!cell || cell->task != task)
        return;
    cell->generation = 0;
    (void)__sync_lock_test_and_set(&cell->task, 0);
}
