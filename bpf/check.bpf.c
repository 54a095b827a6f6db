/* The full check of a file operation: locate each path, add facts, decide, log and record. */
#include "bpf/check.h"

#include <linux/stat.h>

#include "bpf/owned.h"

enum {
    RACE_RETRIES = 32,
    STDERR = 2,
};

_Static_assert(FMODE_READ == RIGHT_READ && FMODE_WRITE == RIGHT_WRITE, "a mode is a set of rights");

static __always_inline void add_restriction(struct place *place, __u32 effect, enum cause cause)
{
    place->node.effects |= effect;
    place->cause = cause;
}

/* If the file is in /proc/PID, finds the principal of that process. */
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

/* Only `exec` has a list of inherited files. Elsewhere a task's own streams count. */
static long add_inherited_rights(__u32 index, struct walk *walk)
{
    const struct plan *plan = walk->plan;
    struct scratch *scratch = walk->scratch;
    __u64 inode = scratch->places[0].inode;
    __u64 at = index;
    barrier_var(at);
    if (at >= MAX_INHERITED || !inode)
        return 1;
    if (plan->inherited[at] == inode)
        scratch->inherited_rights |= plan->inherited_rights[at];
    if (at > STDERR || !(is_daemons(plan) || plan->flags & PLAN_STAYS))
        return !plan->inherited[at];
    __u64 file = file_of((__s32)at);
    if (inode_of(file) == inode)
        scratch->inherited_rights |= READ(struct file, file, f_mode) & (FMODE_READ | FMODE_WRITE);
    return 0;
}

/*
 * The launcher chose the command's descriptors, so the command may open them again, as /dev/stdout.
 */
static __always_inline bool reopens_inherited(const struct plan *plan, struct scratch *scratch)
{
    __u32 op = scratch->request.op;
    if (op != EVENT_READ && op != EVENT_WRITE)
        return false;
    scratch->inherited_rights = 0;
    RARE_LOOP(MAX_INHERITED, add_inherited_rights, &((struct walk){plan, scratch}));
    __u32 needed = scratch->request.op == EVENT_WRITE ? RIGHT_WRITE : RIGHT_READ;
    if (scratch->request.flags & REQUEST_READS_TOO)
        needed |= RIGHT_READ;
    return (scratch->inherited_rights & needed) == needed;
}

static __always_inline void describe(struct scratch *scratch, int error)
{
    const struct place *from = &scratch->places[0];
    const struct place *to = &scratch->places[1];
    __u32 cause = from->cause ? from->cause : to->cause;
    if (scratch->request.flags & REQUEST_FORBIDDEN)
        cause = CAUSE_NEVER;
    else if (error == -EXDEV && scratch->request.op == EVENT_RENAME)
        cause = CAUSE_MOVE;
    scratch->event = (struct event){
        .op = (__u8)scratch->request.op,
        .subject = SUBJECT_FILE,
        .cause = (__u8)cause,
        .rule = from->rule ? from->rule : to->rule,
        .mode = (__u16)(scratch->request.op == EVENT_CREATE ? scratch->request.mode : from->mode),
    };
}

/*
 * unlink(2) lowers the link count before it unhashes the name. In between, a file with two links
 * seems to have one, so this leaves a note for has_other_links.
 */
static __always_inline int note_removal(struct plan *plan, struct scratch *scratch)
{
    __u32 op = scratch->request.op;
    __u32 end = op == EVENT_RENAME;
    if ((op != EVENT_REMOVE && op != EVENT_RENAME) ||
        !(scratch->places[end].facts & FACT_OTHER_LINKS))
        return 0;
    struct note note = {0};
    identify_inode(scratch->places[end].inode, &note.removed);
    __sync_fetch_and_or(&plan->flags, PLAN_REMOVED_LINKS);
    __u64 dentry = scratch->request.at[end].dentry;
    return bpf_map_update_elem(&notes, &dentry, &note, BPF_ANY) ? -EACCES : 0;
}

__noinline int decide_and_log(struct plan *plan, struct scratch *scratch)
{
    if (!plan || !scratch)
        return -EACCES;
    int error = file_verdict(plan, scratch);
    if (error && reopens_inherited(plan, scratch))
        error = 0;
    __u32 op = scratch->request.op;
    bool is_change = op != EVENT_READ && op != EVENT_EXEC && op <= EVENT_ATTR;
    if (wants_event(plan, error) || (is_change && plan->flags & PLAN_LOG_CHANGES)) {
        describe(scratch, error);
        report_paths(plan, scratch, error);
    }
    return enforced(plan, error ? error : note_removal(plan, scratch));
}

__noinline int record_ownership(const struct principal *who, struct scratch *scratch)
{
    if (!scratch)
        return 0;
    const struct file_request *request = &scratch->request;
    const struct place *from = &scratch->places[0];
    const struct place *to = &scratch->places[1];
    if (request->op == EVENT_CREATE && scratch->entry_flags[0]) {
        struct note note = {.creator = (__u32)bpf_get_current_pid_tgid(),
                            .flags = scratch->entry_flags[0]};
        __u64 dentry = request->at[0].dentry;
        bpf_map_update_elem(&notes, &dentry, &note, BPF_ANY);
    }
    if (request->flags & REQUEST_UNNAMED && scratch->entry_flags[0])
        owned_claim_entry(who, from->inode, request->at[0].dentry, OWNED_ENTRY);
    if (scratch->entry_flags[1])
        owned_claim_entry(who, from->inode, request->at[1].dentry, scratch->entry_flags[1]);
    if (request->flags & REQUEST_EXCHANGE && scratch->entry_flags[0])
        owned_claim_entry(who, to->inode, request->at[0].dentry, scratch->entry_flags[0]);

    if (request->op == EVENT_LINK && !(from->facts & FACT_OTHER_LINKS)) {
        struct owned_key key = {0};
        identify_inode(from->inode, &key);
        /* A package manager's many links must leave room for temporary files. */
        owned_claim(who, &key, OWNED_INODE, OWNED_QUOTA / 4 * 3);
        struct owned *record = bpf_map_lookup_elem(&owned, &key);
        if (record)
            record->links = (__u32)READ(struct inode, from->inode, i_nlink) + 1;
    }
    return 0;
}

static __always_inline void locate_and_inspect(const struct plan *plan, struct scratch *scratch,
                                               __u32 end)
{
    scratch->end = end;
    locate(plan, scratch);
    add_file_facts(plan, scratch);
}

static __always_inline int check_in_layer(struct plan *plan, struct scratch *scratch)
{
    if (plan->flags & PLAN_UNPROVEN && scratch->request.flags & REQUEST_OPEN) {
        __sync_fetch_and_and(&plan->flags, ~(__u32)PLAN_UNPROVEN);
        plan->launcher = READ(struct task_struct, bpf_get_current_task(), real_parent);
        return -CANARY_ERRNO;
    }
    if (is_confined(&scratch->request.owner) && plan_contains(plan, &scratch->request.owner))
        return 0;
    scratch->places[1] = (struct place){0};
    locate_and_inspect(plan, scratch, 0);
    if (scratch->request.at[1].dentry)
        locate_and_inspect(plan, scratch, 1);
    if (scratch->tries_left && (scratch->raced || try_next_mount(scratch)))
        return -EAGAIN;
    return decide_and_log(plan, scratch);
}

static long check_step(__u32 index, struct walk *walk)
{
    struct scratch *scratch = walk->scratch;
    struct principal rest = scratch->rest;
    struct plan *plan = take_layer(&rest);
    scratch->raced = false;
    scratch->result = plan ? check_in_layer(plan, scratch) : LAYER_MISSING;
    if (scratch->result == -EAGAIN) {
        scratch->tries_left--;
        return 0;
    }
    scratch->rest = rest;
    return scratch->result || !is_confined(&rest);
}

__noinline int check_layers(const struct principal *who, struct scratch *scratch)
{
    if (!who || !scratch)
        return -EACCES;
    scratch->rest = *who;
    scratch->result = LAYER_MISSING;
    scratch->tries_left = RACE_RETRIES;
    scratch->guessed_mount = scratch->entry_flags[0] = scratch->entry_flags[1] = 0;
    find_process(scratch);
    RARE_LOOP(MAX_LAYERS + RACE_RETRIES, check_step, &(struct walk){.scratch = scratch});
    /* The sandbox's holder has died, and nothing else would end this task before the next run. */
    if (scratch->result == LAYER_MISSING && scratch->rest.sandbox)
        bpf_send_signal(SIGKILL);
    return scratch->result;
}
