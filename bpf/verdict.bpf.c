/* What each file operation needs. user/policy/file_verdict.c is the reference for these rules. */
#include <linux/stat.h>

#include "bpf/check.h"

_Static_assert(FMODE_READ == RIGHT_READ && FMODE_WRITE == RIGHT_WRITE, "a mode is a set of rights");

static __always_inline bool is_device(__u32 mode)
{
    return S_ISCHR(mode) || S_ISBLK(mode);
}

static __always_inline bool grants_writing(__u32 effects, __u32 grant)
{
    return effects & grant && !(effects & (EFFECT_DENY | EFFECT_DENY_WRITE));
}

static __always_inline bool can_read(const struct place *place)
{
    __u32 effects = place->node.effects;
    if (effects & EFFECT_DENY)
        return false;
    if (is_device(place->mode))
        return effects & EFFECT_DEVICE_READ;
    if (effects & EFFECT_READ || (effects & EFFECT_LIST && S_ISDIR(place->mode)))
        return true;
    return effects & EFFECT_READ_PUBLIC && !(effects & EFFECT_HIDE) && place->facts & FACT_PUBLIC;
}

static __always_inline bool can_change(const struct place *place)
{
    return grants_writing(place->node.effects, EFFECT_WRITE) && !(place->facts & FACT_OTHER_LINKS);
}

static __always_inline bool can_write(const struct place *place)
{
    return is_device(place->mode) ? grants_writing(place->node.effects, EFFECT_DEVICE_WRITE)
                                  : can_change(place);
}

static __always_inline bool can_remove(const struct place *place)
{
    return grants_writing(place->node.effects, EFFECT_WRITE) &&
           !(place->node.effects & EFFECT_FIXED);
}

static __always_inline bool can_create(const struct place *place, __u32 mode)
{
    return can_remove(place) && !is_device(mode) &&
           !(S_ISLNK(mode) && place->node.effects & EFFECT_GUARDED);
}

static __always_inline const struct pattern *deep_list(const struct plan *plan,
                                                       const struct node *node)
{
    return LOOK_UP(patterns, list_key_of(plan, node->deep_patterns));
}

/* Returns whether the any-depth patterns treat every name alike beneath both nodes. */
static __always_inline bool reach_is_same(const struct plan *plan, const struct node *old,
                                          const struct node *new)
{
    const struct pattern *before = deep_list(plan, old);
    const struct pattern *after = deep_list(plan, new);
    if ((old->deep_patterns && !before) || (new->deep_patterns && !after))
        return false;
    struct reach from = before ? before->reach : (struct reach){0};
    struct reach to = after ? after->reach : (struct reach){0};
    return from.others == to.others &&
           (from.with_except & ~old->excepted) == (to.with_except & ~new->excepted);
}

/*
 * rename(2) of a directory moves names that the hook cannot see. Fewer restrictions at the
 * destination would expose one of them, and more would let the task create a restricted name.
 */
static __always_inline bool move_keeps_rules(const struct plan *plan, const struct place *from,
                                             const struct place *to)
{
    if ((from->node.effects | to->node.effects) & EFFECT_GUARDED ||
        !reach_is_same(plan, &from->node, &to->node))
        return false;
    /* Walks end only at anchors whose parents are not writable, so the task can move none. */
    return grants_writing(from->parent_effects, EFFECT_WRITE) ||
           from->parent_effects & EFFECT_SHARED;
}

__noinline int move_verdict(const struct plan *plan, const struct place *from,
                            const struct place *to)
{
    if (!plan || !from || !to || !can_remove(from) || !can_create(to, from->mode))
        return -EACCES;
    return S_ISDIR(from->mode) && !move_keeps_rules(plan, from, to) ? -EXDEV : 0;
}

static __always_inline int rename_verdict(const struct plan *plan, const struct scratch *scratch)
{
    int forward = move_verdict(plan, &scratch->places[0], &scratch->places[1]);
    if (forward == -EACCES || !(scratch->request.flags & REQUEST_EXCHANGE))
        return forward;
    int backward = move_verdict(plan, &scratch->places[1], &scratch->places[0]);
    return backward ? backward : forward;
}

static __always_inline int link_verdict(const struct place *from, const struct place *to)
{
    if (!can_create(to, from->mode) || from->node.effects & EFFECT_DENY)
        return -EACCES;
    return can_remove(from) ? 0 : -EXDEV;
}

static __always_inline int unless(bool allowed)
{
    return allowed ? 0 : -EACCES;
}

/* Only `exec` has a list of inherited files. Elsewhere a task's descriptors 0 to 2 count. */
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
    if (at > 2 || !(is_daemons(plan) || plan->flags & PLAN_STAYS))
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

__noinline int content_verdict(const struct plan *plan, struct scratch *scratch)
{
    if (!plan || !scratch || scratch->request.flags & REQUEST_FORBIDDEN)
        return -EACCES;
    const struct place *place = &scratch->places[0];
    bool is_allowed = can_read(place);
    if (scratch->request.op == EVENT_WRITE)
        is_allowed =
            can_write(place) && (is_allowed || !(scratch->request.flags & REQUEST_READS_TOO));
    return unless(is_allowed || reopens_inherited(plan, scratch));
}

__noinline int name_verdict(const struct plan *plan, const struct scratch *scratch)
{
    if (!scratch || scratch->request.flags & REQUEST_FORBIDDEN)
        return -EACCES;
    const struct place *place = &scratch->places[0];
    switch (scratch->request.op) {
    case EVENT_CREATE:
        return unless(can_create(place, scratch->request.mode));
    case EVENT_REMOVE:
        return unless(can_remove(place));
    case EVENT_RENAME:
        return rename_verdict(plan, scratch);
    case EVENT_LINK:
        return link_verdict(place, &scratch->places[1]);
    default:
        return -EACCES;
    }
}

__noinline int other_verdict(const struct scratch *scratch)
{
    if (!scratch || scratch->request.flags & REQUEST_FORBIDDEN)
        return -EACCES;
    const struct place *place = &scratch->places[0];
    __u32 flags = scratch->request.flags;
    switch (scratch->request.op) {
    case EVENT_ATTR:
        if (flags & REQUEST_SAME_MODE)
            return unless(grants_writing(place->node.effects, EFFECT_WRITE));
        return unless(flags & REQUEST_TOUCH ? can_write(place) : can_change(place));
    case EVENT_CONNECT:
    case EVENT_SEND:
        return unless((place->node.effects & (EFFECT_CONNECT | EFFECT_DENY)) == EFFECT_CONNECT);
    default:
        return -EACCES;
    }
}
