/* Opening, making, removing, truncating, linking and renaming. */
#include "bpf/files.h"

#include <linux/fcntl.h>
#include <linux/fs.h>

#include "bpf/foreign.h"
#include "bpf/refuse.h"

/* mq_open(3) and mq_unlink(3) use an internal mount, so no path rule applies to them. */
static __noinline int check_message_queue(const struct principal *who, __u64 inode)
{
    struct refusal refusal = {
        .event = {.op = EVENT_SYSTEM, .subject = SUBJECT_MESSAGE_QUEUE},
        .error = -EACCES,
    };
    struct owned_key key = {0};
    identify_inode(inode, &key);
    const struct owned *record = bpf_map_lookup_elem(&owned, &key);
    if (record)
        refusal.owner = record->owner;
    return refuse(who, &refusal);
}

static __always_inline int check_open(const struct principal *who, const struct file *file,
                                      bool writes)
{
    file = untrusted_file(file);
    struct file_request request = {
        .at = {location_of(file->f_path.dentry, file->f_path.mnt)},
        .op = file->f_flags & OPEN_FOR_EXEC ? EVENT_EXEC : EVENT_READ,
        .flags = REQUEST_OPEN,
    };
    if (is_internal_mount(request.at[0].mount))
        return 0;
    if (writes) {
        request.op = EVENT_WRITE;
        request.flags |= (file->f_mode & FMODE_READ ? REQUEST_READS_TOO : 0) |
                         (file->f_flags & __O_TMPFILE ? REQUEST_UNNAMED : 0);
    }
    return check_file(who, &request);
}

/* Once an outside program writes to a sandbox's temporary file, the clean-up must keep it. */
static __always_inline int note_outside_write(const struct file *file)
{
    const struct dentry *dentry = untrusted_file(file)->f_path.dentry;
    if (!S_ISREG(dentry->d_inode->i_mode) || dentry->d_sb->s_magic == MQUEUE_MAGIC)
        return 0;
    return note_written(dentry, address_of(dentry->d_inode));
}

SEC("lsm/file_open")
int BPF_PROG(file_open, struct file *file)
{
    struct principal who;
    if (!find_current(&who))
        return file->f_mode & FMODE_WRITE ? hook_result(note_outside_write(file)) : 0;
    /* On overlayfs f_inode may be the layer's, while the dentry is always the one asked for. */
    const struct path *path = &untrusted_file(file)->f_path;
    const struct dentry *dentry = path->dentry;
    __u64 mount = address_of(path->mnt);
    /* O_RDONLY truncates too, and access mode 3 allows ioctls with neither bit in f_mode. */
    bool writes = file->f_flags & (O_ACCMODE | O_TRUNC);
    const struct plan *plan = fast_path_plan(&who);
    if (plan && (writes ? is_plain_and_single(plan, dentry) : is_plain(dentry->d_inode)) &&
        fast_path_walk(plan, dentry, mount, writes ? RIGHT_WRITE : RIGHT_READ))
        return 0;
    if (dentry->d_sb->s_magic == MQUEUE_MAGIC && dentry->d_parent != dentry)
        return hook_result(check_message_queue(&who, address_of(dentry->d_inode)));
    return check_open(&who, file, writes);
}

SEC("lsm/inode_unlink")
int BPF_PROG(inode_unlink, struct inode *directory, struct dentry *dentry)
{
    struct principal who;
    if (untrusted(dentry)->d_sb->s_magic != MQUEUE_MAGIC || !find_current(&who))
        return 0;
    return hook_result(check_message_queue(&who, address_of(untrusted(dentry)->d_inode)));
}

/* symlink(2) skips the fast path: the filters lack the directories above a restricted name. */
static __always_inline int check_create(const struct path *directory, const struct dentry *dentry,
                                        __u32 mode, bool may_take_fast_path)
{
    struct principal who;
    if (!find_current(&who))
        return 0;
    struct file_request request = {.at = {location_of(dentry, untrusted_path(directory)->mnt)},
                                   .op = EVENT_CREATE,
                                   .mode = mode};
    const struct plan *plan = may_take_fast_path ? fast_path_plan(&who) : NULL;
    if (plan && fast_path_walk(plan, untrusted(dentry), request.at[0].mount, RIGHT_WRITE))
        return 0;
    return check_file(&who, &request);
}

SEC("lsm/path_mknod")
int BPF_PROG(path_mknod, const struct path *directory, struct dentry *dentry, __u16 mode)
{
    /* open(O_CREAT) of /dev/stdout calls this before the look-up. Nothing can be made in /proc. */
    if (untrusted(dentry)->d_sb->s_magic == PROC_SUPER_MAGIC)
        return 0;
    return check_create(directory, dentry, mode, !S_ISCHR(mode) && !S_ISBLK(mode));
}

SEC("lsm/path_mkdir")
int BPF_PROG(path_mkdir, const struct path *directory, struct dentry *dentry)
{
    return check_create(directory, dentry, S_IFDIR, true);
}

SEC("lsm/path_symlink")
int BPF_PROG(path_symlink, const struct path *directory, struct dentry *dentry)
{
    return check_create(directory, dentry, S_IFLNK, false);
}

SEC("lsm/path_unlink")
int BPF_PROG(path_unlink, const struct path *directory, struct dentry *dentry)
{
    struct principal who;
    return find_current(&who)
               ? check_change(&who, dentry, untrusted_path(directory)->mnt, EVENT_REMOVE, 0)
               : 0;
}

SEC("lsm/path_rmdir")
int BPF_PROG(path_rmdir, const struct path *directory, struct dentry *dentry)
{
    struct principal who;
    return find_current(&who)
               ? check_change(&who, dentry, untrusted_path(directory)->mnt, EVENT_REMOVE, 0)
               : 0;
}

/* On kernels where ftruncate(2) has its own hook, the check of the open for writing covers it. */
SEC("lsm/path_truncate")
int BPF_PROG(path_truncate, const struct path *path)
{
    struct principal who;
    path = untrusted_path(path);
    return find_current(&who) ? check_existing(&who, path->dentry, path->mnt, EVENT_WRITE, 0) : 0;
}

static __always_inline int move_verdict(const struct dentry *from, const struct path *directory,
                                        const struct dentry *to, __u32 op, __u32 flags)
{
    struct principal who;
    if (!find_current(&who))
        return 0;
    /* The kernel has refused a move across mounts by now. */
    struct file_request request = {
        .at = {location_of(from, untrusted_path(directory)->mnt),
               location_of(to, untrusted_path(directory)->mnt)},
        .op = op,
        .flags = flags,
    };
    return check_file(&who, &request);
}

/* The check can record the source as a temporary entry, so its old state is read first. */
static __always_inline int check_move(const struct dentry *from, const struct path *directory,
                                      const struct dentry *to, __u32 op, __u32 flags)
{
    struct cleaners before[2] = {find_cleaners(from)};
    if (flags & REQUEST_EXCHANGE)
        before[1] = find_cleaners(to);
    int error = move_verdict(from, directory, to, op, flags);
    if (error)
        return hook_result(error);
    note_moved(from, to, &before[0], op == EVENT_LINK ? ARRIVAL_LINKED : ARRIVAL_MOVED);
    if (flags & REQUEST_EXCHANGE)
        note_moved(to, from, &before[1], ARRIVAL_MOVED);
    return 0;
}

SEC("lsm/path_link")
int BPF_PROG(path_link, struct dentry *from, const struct path *directory, struct dentry *to)
{
    return check_move(from, directory, to, EVENT_LINK, 0);
}

SEC("lsm/path_rename")
int BPF_PROG(path_rename, const struct path *old_directory, struct dentry *from,
             const struct path *new_directory, struct dentry *to, unsigned int flags)
{
    return check_move(from, new_directory, to, EVENT_RENAME,
                      (flags & RENAME_EXCHANGE ? REQUEST_EXCHANGE : 0) |
                          (flags & RENAME_WHITEOUT ? REQUEST_FORBIDDEN : 0));
}

/* An inotify or fanotify watch shows the names in a directory, so it needs the right to read. */
SEC("lsm/path_notify")
int BPF_PROG(path_notify, const struct path *path)
{
    struct principal who;
    path = untrusted_path(path);
    return find_current(&who) ? check_existing(&who, path->dentry, path->mnt, EVENT_READ, 0) : 0;
}
