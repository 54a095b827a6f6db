/* The full check of a file operation: locate each path, add facts, decide, log and record. */
#include "bpf/check.h"

#include "bpf/owned.h"

enum {
    RACE_RETRIES = 32
};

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

static __always_inline int check_in_layer(struct plan *plan, struct scratch *scratch,
                                          enum file_family family)
{
    if (family == FAMILY_CONTENT && plan->flags & PLAN_UNPROVEN &&
        scratch->request.flags & REQUEST_OPEN) {
        __sync_fetch_and_and(&plan->flags, ~(__u32)PLAN_UNPROVEN);
        plan->launcher = READ(struct task_struct, bpf_get_current_task(), real_parent);
        return -CANARY_ERRNO;
    }
    if (family == FAMILY_OTHER && is_confined(&scratch->request.owner) &&
        plan_contains(plan, &scratch->request.owner))
        return 0;
    scratch->places[1] = (struct place){0};
    locate_and_inspect(plan, scratch, 0);
    if (family == FAMILY_NAME && scratch->request.at[1].dentry)
        locate_and_inspect(plan, scratch, 1);
    /* The hooks for names are all told the mount. */
    if (scratch->tries_left &&
        (scratch->raced || (family != FAMILY_NAME && try_next_mount(scratch))))
        return -EAGAIN;

    int error = family == FAMILY_CONTENT ? content_verdict(plan, scratch)
                : family == FAMILY_NAME  ? name_verdict(plan, scratch)
                                         : other_verdict(scratch);
    __u32 op = scratch->request.op;
    bool is_change = family == FAMILY_NAME || op == EVENT_WRITE || op == EVENT_ATTR;
    if (wants_event(plan, error) || (is_change && plan->flags & PLAN_LOG_CHANGES))
        send_file_event(plan, scratch, error);
    if (family == FAMILY_NAME && !error)
        error = note_removal(plan, scratch);
    return enforced(plan, error);
}

static __always_inline long check_next_layer(struct scratch *scratch, enum file_family family)
{
    struct principal rest = scratch->rest;
    struct plan *plan = take_layer(&rest);
    scratch->raced = false;
    scratch->result = plan ? check_in_layer(plan, scratch, family) : LAYER_MISSING;
    if (scratch->result == -EAGAIN) {
        scratch->tries_left--;
        return 0;
    }
    scratch->rest = rest;
    return scratch->result || !is_confined(&rest);
}

static __always_inline int check_layers(const struct principal *who, struct scratch *scratch,
                                        long (*step)(__u32 index, struct walk *walk))
{
    if (!who || !scratch)
        return -EACCES;
    scratch->rest = *who;
    scratch->result = LAYER_MISSING;
    scratch->tries_left = RACE_RETRIES;
    scratch->guessed_mount = scratch->entry_flags[0] = scratch->entry_flags[1] = 0;
    find_process(scratch);
    RARE_LOOP(MAX_LAYERS + RACE_RETRIES, step, &(struct walk){.scratch = scratch});
    /* The sandbox's holder has died, and nothing else would end this task before the next run. */
    if (scratch->result == LAYER_MISSING && scratch->rest.sandbox)
        bpf_send_signal(SIGKILL);
    return scratch->result;
}

#define DEFINE_CHECK(name, family)                                                                 \
    static long name##_step(__u32 index, struct walk *walk)                                        \
    {                                                                                              \
        return check_next_layer(walk->scratch, family);                                            \
    }                                                                                              \
    __noinline int name(const struct principal *who, struct scratch *scratch)                      \
    {                                                                                              \
        return check_layers(who, scratch, name##_step);                                            \
    }

DEFINE_CHECK(check_content, FAMILY_CONTENT)
DEFINE_CHECK(check_name, FAMILY_NAME)
DEFINE_CHECK(check_other, FAMILY_OTHER)
