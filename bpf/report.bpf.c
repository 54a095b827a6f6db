/* A file's event for the log. It builds the paths, since most hooks may not call bpf_d_path. */
#include "bpf/check.h"

static long add_name(__u32 index, struct walk *walk)
{
    struct scratch *scratch = walk->scratch;
    const struct anchor *root = &walk->plan->anchors[0];
    __u64 dentry = scratch->cursor.dentry;
    __u64 mount = scratch->cursor.mount;
    scratch->done = true;
    if (mount == root->mount && READ(struct dentry, dentry, d_inode) == root->inode)
        return 1;
    if (mount && dentry == scratch->mount_root) {
        scratch->done = !leave_mount(scratch);
        return scratch->done != 0;
    }
    __u64 parent = READ(struct dentry, dentry, d_parent);
    if (parent == dentry)
        return 1;

    scratch->done = false;
    __u64 name = READ(struct dentry, dentry, d_name.name);
    __u64 used = scratch->text_length;
    barrier_var(used);
    if (used >= EVENT_TEXT_SIZE)
        return 1;
    long length = bpf_probe_read_kernel_str(&scratch->text[used], 256, (void *)name);
    if (length <= 0)
        return 1;
    scratch->text_length += (__u32)length;
    scratch->cursor.dentry = parent;
    return 0;
}

__noinline int add_path(const struct plan *plan, struct scratch *scratch, __u32 end)
{
    if (!plan || !scratch)
        return 0;
    struct walk walk = {.plan = plan, .scratch = scratch};
    __u32 before = scratch->text_length;
    scratch->end = end;
    start_walk(scratch);
    __u32 facts = scratch->places[end & 1].facts;
    bpf_loop(2 * MAX_DEPTH, add_name, &walk, 0);
    scratch->event.facts[end & 1] |=
        (__u8)(scratch->done && scratch->cursor.mount ? facts : facts | FACT_CUT);
    scratch->event.text_length[end & 1] = (__u16)(scratch->text_length - before);
    return 0;
}

/* This is global because the verifier would follow each of its branches through the rest. */
__noinline int describe_file(struct scratch *scratch, int error)
{
    if (!scratch)
        return 0;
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
    if (scratch->request.op == EVENT_WRITE && !(scratch->request.flags & REQUEST_OPEN))
        scratch->event.facts[0] = FACT_TRUNCATION;
    return 0;
}

__noinline int send_file_event(const struct plan *plan, struct scratch *scratch, int error)
{
    if (!plan || !scratch)
        return 0;
    describe_file(scratch, error);
    scratch->text_length = 0;
    add_path(plan, scratch, 0);
    if (scratch->request.at[1].dentry)
        add_path(plan, scratch, 1);
    describe_current(&scratch->event);
    __u64 length = scratch->text_length;
    barrier_var(length);
    if (length <= sizeof(scratch->text))
        send_event(plan, &scratch->event, sizeof(scratch->event) + length, error);
    return 0;
}
