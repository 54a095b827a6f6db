/* Where a container is on this machine: its cgroup, its root directory and its network. */
#pragma once

#include "host/oci.h"

#define NO_MOUNT UINT32_MAX

struct container_place {
    struct oci_container oci;
    char *cgroup_path; /* within the cgroup2 tree, with a slash first */
    uint64_t cgroup_id;
    uint32_t mount_namespace; /* these two are as in struct container_entry */
    uint32_t runtime_root;
    uint32_t root_mount; /* the id of the mount at its root, or NO_MOUNT until that is known */
};

/* Descriptors, which are -1 until they are opened. */
struct container_view {
    int root;
    int network; /* its namespace */
};

/* Takes `oci`. `hook` is the pid of the runtime's hook, or 0 if the container already runs. */
int place_find(struct oci_container *oci, pid_t hook, struct container_place *out,
               struct error *error);
void place_free(struct container_place *place);
/* Opens a file of its cgroup. Gives -1 and errno, which is ENOENT if the cgroup is gone. */
int place_open_cgroup_file(const struct container_place *place, const char *name);
/* Whether its first process still runs. */
bool place_has_first_process(const struct container_place *place);

int place_open_view(const struct container_place *place, struct container_view *out,
                    struct error *error);
void view_close(struct container_view *view);
