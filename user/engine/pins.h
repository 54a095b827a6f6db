/* Where a build's programs are pinned, and the cgroup that holds its sandboxes. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"
#include "base/error.h"

#define PINS_ROOT "/sys/fs/bpf/bpfsbx"
#define CGROUP_PREFIX "bpfsbx-"

/* This build's identity. */
const char *pins_id(void);

/* Each gives a descriptor or -errno. */
int cgroup_tree_open(struct error *error);
/* Loading and unloading happen under this lock. Closing the descriptor releases it. */
int pins_lock(struct error *error);

/* Mounts the BPF file system if need be, and makes PINS_ROOT. */
int pins_prepare(struct error *error);
/* The identities of every build that has left pins or a cgroup. */
void pins_list(int cgroup_tree, string_list *out);
/* Removes a build's cgroup and then its pins. -EBUSY while it has sandboxes. */
int pins_remove(int cgroup_tree, const char *id, struct error *error);
