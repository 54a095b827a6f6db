/* Finding a mount for a dentry, in the hooks that are not told one. */
#include "bpf/locate.h"

enum {
    MAX_MOUNTS = 100000
};

/* The file system's first mount, or the one after `mount`. 0 at the end. */
static __always_inline __u64 next_mount(__u64 super, __u64 mount)
{
    if (bpf_core_field_exists(((struct mount *)0)->mnt_next_for_sb))
        return mount ? READ(struct mount, mount, mnt_next_for_sb)
                     : READ(struct super_block___chained, super, s_mounts);
    __u64 head = super + bpf_core_field_offset(struct super_block, s_mounts);
    __u64 offset = bpf_core_field_offset(struct mount, mnt_instance);
    __u64 link = READ(struct list_head, mount ? mount + offset : head, next);
    return link && link != head ? link - offset : 0;
}

static long skip_other_namespaces(__u32 index, struct walk *walk)
{
    struct scratch *scratch = walk->scratch;
    __u64 super = READ(struct dentry, scratch->request.at[0].dentry, d_sb);
    scratch->guessed_mount = next_mount(super, scratch->guessed_mount);
    return !scratch->guessed_mount || is_in_own_namespace(scratch->guessed_mount);
}

/* Any mount in the task's namespace that shows the object gives a path that it could have used. */
__noinline int try_next_mount(struct scratch *scratch)
{
    if (!scratch || scratch->places[0].cause != CAUSE_UNREACHABLE ||
        (scratch->request.at[0].mount && !scratch->guessed_mount))
        return false;
    struct walk walk = {.scratch = scratch};
    RARE_LOOP(MAX_MOUNTS, skip_other_namespaces, &walk);
    if (!scratch->guessed_mount)
        return false;
    scratch->request.at[0].mount =
        scratch->guessed_mount + bpf_core_field_offset(struct mount, mnt);
    return true;
}
