/* Where a build's programs are pinned, and the cgroup that holds its sandboxes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/alloc.h"
#include "engine/privileged/programs.h"

#define PINS_ROOT "/sys/fs/bpf/bpfsbx"
/* The folder, in a build's pins, of the root cgroup's programs. It exists only with scopes. */
#define HOST_PINS "host"
#define CGROUP_PREFIX "bpfsbx-"

/* Names a build's pins and cgroup: the BPF object's hash. */
const char *pins_id(void);

/* A process's cgroup within the cgroup2 tree, or NULL. */
char *cgroup_of_process(pid_t pid);

/* Each gives a descriptor or -errno. */
int cgroup_tree_open(struct error *error);
/* Loading and unloading happen under this lock. Closing the descriptor releases it. */
int pins_lock(struct error *error);

/* Mounts the BPF file system if need be, and makes PINS_ROOT. */
int pins_prepare(struct error *error);
/* The identities of every build that has left pins or a cgroup. */
void pins_list(int cgroup_tree, string_list *out);
/* Lifts a build's scopes, whatever build it is. */
void pins_drop_scopes(const char *id);
/* Removes a build's cgroup and then its pins. -EBUSY while it has sandboxes or scopes. */
int pins_remove(int cgroup_tree, const char *id, struct error *error);
