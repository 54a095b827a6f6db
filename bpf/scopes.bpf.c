/*
 * Finds the host scopes that apply to a task. Its mark is computed at its first hook, and again
 * when its uid, its cgroup or the configuration has changed. A task passes a hook before it can
 * change its uid or cgroup, so no membership is missed.
 */
#include "bpf/marks.h"

DEFINE_MAP(matchers, BPF_MAP_TYPE_HASH, struct matcher_key, struct matcher, 1024,
           BPF_F_NO_PREALLOC);

enum {
    MAX_ANCESTORS = 64
};

#define LOW_BITS 0x0101010101010101ULL

/* The scopes whose bits have kept their meaning since a generation. */
__noinline int scopes_known_to(__u32 number, __u32 since)
{
    const struct host *host = host_of(number);
    if (!host)
        return 0;
    __u32 known = 0;
#pragma clang loop unroll(full)
    for (int scope = 0; scope < MAX_SCOPES; scope++) {
        __u64 age = (__u64)host->born[scope] - since - 1;
        barrier_var(age);
        known |= (__u32)(age >> 63) << scope;
    }
    return (int)(known & host->active);
}

__noinline int principal_renew(struct principal *who)
{
    if (!who)
        return true;
    __u32 number = current_generation();
    if (who->scopes && who->generation != number)
        who->scopes &= number ? (__u32)scopes_known_to(number, who->generation) : 0;
    who->generation = number;
    return is_confined(who);
}

struct matching {
    __u64 subject; /* a cgroup, or the ancestor that find_origin has reached */
    __u64 path;
    __u64 name;
    __u32 generation;
    __u32 is_below_unit;
    struct matcher found;
};

static __always_inline struct matcher find_matcher(__u32 number, __u32 kind, __u64 value)
{
    struct matcher_key key = {.value = value, .generation = number, .kind = kind};
    const struct matcher *matcher = bpf_map_lookup_elem(&matchers, &key);
    return matcher ? *matcher : (struct matcher){0};
}

static __always_inline void add_matcher(struct matching *matching, __u32 kind, __u64 value)
{
    struct matcher matcher = find_matcher(matching->generation, kind, value);
    matching->found.matches |= matcher.matches;
    matching->found.exempts |= matcher.exempts;
}

struct name_walk {
    __u64 end;
    __u64 hash;
};

/* Takes eight bytes at a time; the word with the NUL is padded with zeroes, and is the last. */
static long hash_name_word(__u32 index, struct name_walk *walk)
{
    __u64 word = first_word((void *)walk->end);
    __u64 zeroes = (word - LOW_BITS) & ~word & LOW_BITS << 7;
    __u64 kept = ((zeroes & -zeroes) >> 7) - 1;
    walk->hash = name_hash_step(walk->hash, word & kept);
    walk->end += (kept & LOW_BITS) * LOW_BITS >> 56;
    return zeroes != 0;
}

/* A unit counts only beneath slices: a user can give any name to a cgroup delegated to them. */
static long match_level(__u32 index, struct matching *matching)
{
    const struct host *host = host_of(matching->generation);
    if (!host)
        return 1;
    __u64 node = READ(struct cgroup, ancestor_of_cgroup(matching->subject, index + 1), kn);
    struct name_walk name = {.end = READ(struct kernfs_node, node, name), .hash = host->seed};
    RARE_LOOP(CGROUP_NAME_WORDS, hash_name_word, &name);

    matching->path = name_hash_step(matching->path, name.hash);
    add_matcher(matching, MATCHER_CGROUP, matching->path);
    if (!matching->is_below_unit)
        add_matcher(matching, MATCHER_UNIT, name.hash);
    __u64 suffix = 0;
    bpf_probe_read_kernel(&suffix, 6, (void *)(name.end - 6));
    matching->is_below_unit |= suffix != WORD('.', 's', 'l', 'i', 'c', 'e', 0, 0);
    return 0;
}

static __always_inline __u32 uid_of(__u64 task)
{
    return (__u32)READ(struct cred, READ(struct task_struct, task, real_cred), uid);
}

static long find_origin(__u32 index, struct matching *climb)
{
    __u64 parent = READ(struct task_struct, climb->subject, real_parent);
    __u32 uid = uid_of(climb->subject);
    if (uid)
        climb->name = uid;
    climb->subject = parent;
    return !READ(struct task_struct, parent, tgid);
}

/* A task in a sandbox is matched by the cgroup that the outermost sandbox was started from. */
static long leave_sandbox(__u32 index, struct matching *matching)
{
    const struct plan *plan = LOOK_UP(plans, id_of_cgroup(matching->subject));
    if (!plan || !plan->launcher || plan->flags & PLAN_ABANDONED)
        return 1;
    matching->subject = cgroup_of_task(plan->launcher);
    return 0;
}

static __always_inline bool is_never_confined(__u64 task, const struct mark *mark)
{
    return mark->flags & (MARK_DAEMON | MARK_STARTING) ||
           READ(struct task_struct, task, flags) & PF_KTHREAD ||
           READ(struct task_struct, task, tgid) == 1;
}

/* A mark of all zeroes stands for a task that ran before there were scopes. */
__noinline int update_mark(struct mark *mark, __u64 task, __u32 number, __u32 is_inside)
{
    if (!mark)
        return 0;
    struct matching matching = {.subject = task, .generation = number};
    if (!mark->generation) {
        RARE_LOOP(MAX_ANCESTORS, find_origin, &matching);
        mark->origin = (__u32)matching.name;
    }
    __u32 known = (__u32)scopes_known_to(number, mark->generation);
    matching.subject = cgroup_of_task(task);
    mark->cgroup = id_of_cgroup(matching.subject);
    mark->uid = uid_of(task);
    mark->generation = number;
    mark->bound = 0;
    if (mark->uid)
        mark->flags &= (__u16)~MARK_STARTING;
    if (is_never_confined(task, mark))
        return 0;
    if (!mark->origin)
        mark->origin = mark->uid;
    if (globals.container_slots || mark->container_level)
        mark->container_level = (__u16)container_level_of(task, mark->container_level);

    RARE_LOOP(MAX_NESTING, leave_sandbox, &matching);
    __u32 levels = (__u32)READ(struct cgroup, matching.subject, level);
    RARE_LOOP(levels < MAX_CGROUP_LEVELS ? levels : MAX_CGROUP_LEVELS, match_level, &matching);
    /* A task that enters a sandbox keeps the exemption of the cgroup that it came from. */
    mark->cgroup_exempts = matching.found.exempts | (is_inside ? mark->cgroup_exempts & known : 0);
    /* A user's exemption depends only on the origin, so sudo neither ends nor grants it. */
    struct matcher by_origin = find_matcher(number, MATCHER_USER, mark->origin);
    mark->member = (mark->member & known) | matching.found.matches | by_origin.matches |
                   find_matcher(number, MATCHER_USER, mark->uid).matches |
                   find_matcher(number, MATCHER_ALL, 0).matches;
    mark->bound = mark->member & ~(mark->cgroup_exempts | by_origin.exempts);
    return 0;
}

static __always_inline void take_own_layers(struct principal *who, const struct mark *mark)
{
    who->scopes = mark->bound;
    if (mark->container_level)
        who->sandbox = CONTAINER_KEY(bpf_get_current_ancestor_cgroup_id(mark->container_level));
}

__noinline int renew_own_mark(struct principal *who, __u32 is_inside)
{
    if (!who)
        return 0;
    __u64 task = bpf_get_current_task();
    struct mark *kept = bpf_map_lookup_elem(&marks, &task);
    struct mark mark = {0};
    if (kept)
        mark = *kept;
    update_mark(&mark, task, who->generation, is_inside);
    take_own_layers(who, &mark);
    /* The task may return to its old cgroup and uid, and must then keep its new scopes. */
    unconfined_forget(task);
    if (kept)
        *kept = mark;
    else if (bpf_map_update_elem(&marks, &task, &mark, BPF_ANY))
        return 0;
    /*
     * A task with a flag may be a gateway, or be about to lose its exemption. And the mark's cgroup
     * may be a sandbox that the task was moved into after `is_inside` was read.
     */
    if (!is_confined(who) && !mark.flags && !is_in_sandbox())
        unconfined_remember(task, &mark);
    return 0;
}

__noinline int identify_current(struct principal *who)
{
    if (!who)
        return true;
    __u64 cgroup = who->sandbox;
    __u32 number = generation;
    bool is_inside = is_in_sandbox();
    *who = (struct principal){.sandbox = is_inside ? cgroup : 0, .generation = number};
    if (!number)
        return is_inside;
    const struct task_struct *task = current_task();
    const struct mark *kept = LOOK_UP(marks, address_of(task));
    if (kept && kept->generation == number && kept->cgroup == cgroup &&
        kept->uid == task->real_cred->uid.val)
        take_own_layers(who, kept);
    else
        renew_own_mark(who, is_inside);
    return is_confined(who);
}

/* This works on a copy, because only a task itself may write its mark. */
__noinline int add_marked_layers(struct principal *who, __u64 task)
{
    if (!who)
        return 0;
    const struct mark *kept = bpf_map_lookup_elem(&marks, &task);
    struct mark mark = {0};
    if (kept)
        mark = *kept;
    update_mark(&mark, task, who->generation, false);
    who->scopes = mark.bound;
    if (mark.container_level)
        who->sandbox = CONTAINER_KEY(
            id_of_cgroup(ancestor_of_cgroup(cgroup_of_task(task), mark.container_level)));
    return 0;
}

__noinline int find_gateway_scopes(struct principal *who)
{
    const struct mark *mark = LOOK_UP(marks, bpf_get_current_task());
    if (!who || !mark)
        return false;
    *who =
        (struct principal){.scopes = mark->gateway_scopes, .generation = mark->gateway_generation};
    return principal_renew(who);
}

SEC("lsm/task_alloc")
int BPF_PROG(inherit_mark, struct task_struct *task)
{
    struct principal who;
    bool is_bound = find_current(&who) && (who.scopes || is_container(who.sandbox));
    const struct mark *parent = LOOK_UP(marks, bpf_get_current_task());
    __u64 child = address_of(task);
    struct mark mark = {0};
    unconfined_forget(child);
    if (parent) {
        mark = *parent;
        mark.cgroup = 0;
        mark.gateway_scopes |= parent->gateway_scopes_of_children;
        /* systemd sets a service up from inside its cgroup, with rights that no scope gives. */
        if (bpf_get_current_pid_tgid() >> 32 == 1 &&
            first_word(current_task()->comm) == WORD('s', 'y', 's', 't', 'e', 'm', 'd', 0))
            mark.flags |= MARK_STARTING;
        if (bpf_map_update_elem(&marks, &child, &mark, BPF_ANY) == 0)
            return 0;
    }
    bpf_map_delete_elem(&marks, &child);
    /* Without a mark the child would lose the layers that it inherits, so fork(2) fails. */
    return is_bound && principal_is_enforced(&who) ? -ENOMEM : 0;
}

SEC("lsm/task_free")
int BPF_PROG(forget_mark, struct task_struct *task)
{
    __u64 key = address_of(task);
    unconfined_forget(key);
    bpf_map_delete_elem(&marks, &key);
    return 0;
}

SEC("lsm/bprm_committed_creds")
int BPF_PROG(finish_starting, struct linux_binprm *program)
{
    struct mark *mark = LOOK_UP(marks, bpf_get_current_task());
    if (!mark || !(mark->flags & MARK_STARTING))
        return 0;
    /* Since systemd 255, the child first executes systemd-executor, which does the set-up. */
    const unsigned char *name = program->file->f_path.dentry->d_name.name;
    if (first_word(name) == WORD('s', 'y', 's', 't', 'e', 'm', 'd', '-') &&
        first_word(name + 8) == WORD('e', 'x', 'e', 'c', 'u', 't', 'o', 'r'))
        return 0;
    mark->flags &= (__u16)~MARK_STARTING;
    mark->cgroup = 0;
    return 0;
}
