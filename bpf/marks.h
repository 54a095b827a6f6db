/* The mark of each task, which lists its scopes and container. The key is the task's address. */
#pragma once

#include "bpf/common.h"

/* Task storage will not do: the socket programs cannot use it on 6.1. */
DEFINE_MAP(marks, BPF_MAP_TYPE_HASH, __u64, struct mark, 1 << 17, BPF_F_NO_PREALLOC);

/*
 * The depth of the cgroup of the container that binds a task, or 0. That is the one whose cgroup it
 * is in, if it was bound before or that container adopts it.
 */
int container_level_of(__u64 task, __u32 was_bound);
