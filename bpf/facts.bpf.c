/* What the rules do not say about a file: whose process it shows, and who else has linked it. */
#include <linux/stat.h>

#include "bpf/check.h"
#include "bpf/owned.h"

static __always_inline void add_restriction(struct place *place, __u32 effect, enum cause cause)
{
    place->node.effects |= effect;
    place->cause = cause;
}

__noinline int find_process(struct scratch *scratch)
{
    if (!scratch)
        return 0;
    __u64 dentry = scratch->request.at[0].dentry;
    __u64 inode = READ(struct dentry, dentry, d_inode);
    scratch->is_in_process = false;
    if (READ(struct super_block, READ(struct inode, inode, i_sb), s_magic) != PROC_SUPER_MAGIC)
        return 0;
    __u64 entry = inode - bpf_core_field_offset(struct proc_inode, vfs_inode);
    __u64 pid = READ(struct proc_inode, entry, pid);
    __u64 link = READ(struct pid, pid, tasks[0].first);
    scratch->is_in_process = pid != 0;
    scratch->process = (struct principal){0};
    if (link)
        scratch->process =
            principal_of_task(link - bpf_core_field_offset(struct task_struct, pid_links));
    return 0;
}

/* Returns whether the process is inside the plan's sandbox or scope. */
static __always_inline bool check_process_entry(const struct plan *plan, struct scratch *scratch,
                                                __u64 dentry)
{
    struct place *place = &scratch->place;
    if (plan_contains(plan, &scratch->process)) {
        place->node.effects |= EFFECT_READ | EFFECT_WRITE;
        place->facts |= FACT_OWN;
        return true;
    }
    /* The ptrace hook guards the other private entries. Arguments often hold secrets too. */
    __u64 name = first_word((void *)READ(struct dentry, dentry, d_name.name));
    if (name == WORD('c', 'm', 'd', 'l', 'i', 'n', 'e', 0) || !(place->mode & S_IROTH))
        add_restriction(place, EFFECT_DENY, CAUSE_OUTSIDE_PROCESS);
    if (!scratch->process.sandbox)
        place->facts |= FACT_PROBE; /* The process has just exited. */
    return false;
}

static __always_inline void check_file_system(const struct plan *plan, struct scratch *scratch)
{
    struct place *place = &scratch->place;
    __u64 dentry = scratch->request.at[scratch->end & 1].dentry;
    __u64 super = READ(struct dentry, dentry, d_sb);
    __u64 magic = READ(struct super_block, super, s_magic);
    if (scratch->is_in_process && check_process_entry(plan, scratch, dentry))
        return;
    bool only_reads = scratch->request.op == EVENT_READ || scratch->request.op == EVENT_EXEC;
    if (!only_reads && is_kernel_interface(magic))
        add_restriction(place, EFFECT_DENY_WRITE, CAUSE_KERNEL_FILES);
}

/*
 * Whether a regular file has a hard link that the plan's tasks did not make. A name that was
 * removed still counts, since a descriptor can bring it back through /proc/self/fd.
 */
__noinline int has_other_links(const struct plan *plan, __u64 dentry, __u64 inode)
{
    if (!plan || !S_ISREG(READ(struct inode, inode, i_mode)))
        return false;
    struct owned_key key = {0};
    identify_inode(inode, &key);
    __u32 links = (__u32)READ(struct inode, inode, i_nlink);
    const struct note *note = bpf_map_lookup_elem(&notes, &dentry);
    if (note && note->removed.number == key.number && note->removed.generation == key.generation &&
        note->removed.address == key.address && links)
        return true;
    if (links + !READ(struct dentry, dentry, d_hash.pprev) <= 1)
        return false;
    const struct owned *record = bpf_map_lookup_elem(&owned, &key);
    return !record || links > record->links || !plan_contains(plan, &record->owner);
}

__noinline int add_file_facts(const struct plan *plan, struct scratch *scratch)
{
    if (!plan || !scratch)
        return 0;
    struct place *place = &scratch->place;
    check_file_system(plan, scratch);
    __u32 op = scratch->request.op;
    if (op != EVENT_READ && op != EVENT_EXEC && !(plan->flags & PLAN_LINKED_WRITES) &&
        has_other_links(plan, scratch->request.at[scratch->end & 1].dentry, place->inode))
        place->facts |= FACT_OTHER_LINKS;
    scratch->places[scratch->end & 1] = *place;
    if (!scratch->entry_flags[scratch->end & 1])
        scratch->entry_flags[scratch->end & 1] = place->entry_flags;
    return 0;
}
