/* The mark of each task, which lists its scopes and container. The key is the task's address. */
#pragma once

#include "bpf/common.h"

/* Task storage will not do: the socket programs cannot use it on 6.1. */
DEFINE_MAP(marks, BPF_MAP_TYPE_HASH, __u64, struct mark, 1 << 17, BPF_F_NO_PREALLOC);

/* The depth of the cgroup of a container that was bound while this task already ran, or 0. */
int level_of_adopting_container(__u64 task);
