/*
 * Finds the container that binds a task. A runtime sets a container up from inside its cgroup, with
 * rights that no policy gives. So a task there is bound only from the moment that it executes one
 * of the container's programs. Its mark passes that on to all its descendants.
 */
#include "bpf/marks.h"

struct container_search {
    __u64 subject; /* a cgroup, and once its container is found the key of that one's plan */
    __u32 level;   /* of the container's cgroup, or 0 */
};

static long try_level(__u32 index, struct container_search *search)
{
    __u64 key = CONTAINER_KEY(id_of_cgroup(ancestor_of_cgroup(search->subject, index + 1)));
    if (!LOOK_UP(plans, key))
        return 0;
    *search = (struct container_search){key, index + 1};
    return 1;
}

/* Gives NULL if the task's cgroup is in no container. */
static __always_inline const struct plan *find_container(__u64 task, struct container_search *out)
{
    *out = (struct container_search){.subject = cgroup_of_task(task)};
    RARE_LOOP((__u32)READ(struct cgroup, out->subject, level), try_level, out);
    return out->level ? bpf_map_lookup_elem(&plans, &out->subject) : NULL;
}

__noinline int container_level_of(__u64 task, __u32 was_bound)
{
    struct container_search search;
    const struct plan *plan = find_container(task, &search);
    return plan && (was_bound ||
                    READ(struct task_struct, task, start_time) < plan->container.adopts_before)
               ? (int)search.level
               : 0;
}

static __always_inline __u64 mount_namespace_of(__u64 task)
{
    __u64 mounts = READ(struct nsproxy, READ(struct task_struct, task, nsproxy), mnt_ns);
    return READ(struct mnt_namespace, mounts, ns.inum);
}

/* runc executes itself, and other hooks, before it has entered the container's root. */
static __always_inline bool has_entered_root(__u64 task, const struct container_entry *entry)
{
    __u64 own = mount_namespace_of(task);
    __u64 root = READ(struct fs_struct, READ(struct task_struct, task, fs), root.mnt);
    if (own == entry->mount_namespace)
        return READ(struct mount, mount_of(root), mnt_id) != entry->runtime_root;
    /* `runc exec` joins the first process, which may have made another namespace while audited. */
    __u64 parents = mount_namespace_of(READ(struct task_struct, task, real_parent));
    return parents != own && parents != entry->mount_namespace;
}

/* Attached only while there are scopes. The kernel has already opened the program itself. */
SEC("lsm/bprm_creds_for_exec")
int BPF_PROG(enter_container)
{
    struct principal who;
    if (!globals.container_slots || !generation ||
        (find_current(&who) && is_container(who.sandbox)))
        return 0;
    __u64 task = bpf_get_current_task();
    struct container_search search;
    const struct plan *plan = find_container(task, &search);
    if (!plan || !has_entered_root(task, &plan->container))
        return 0;
    struct mark *mark = LOOK_UP(marks, task);
    if (!mark)
        return hook_result(-ENOMEM);
    mark->container_level = (__u16)search.level;
    unconfined_forget(task);
    return 0;
}
