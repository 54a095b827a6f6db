/* How a hook checks a file: the fast path first, then the full check. */
#pragma once

#include <linux/stat.h>

#include "bpf/check.h"
#include "bpf/fast_path.h"
#include "bpf/owned.h"

static __always_inline struct location location_of(const struct dentry *dentry,
                                                   const struct vfsmount *mount)
{
    return (struct location){.dentry = address_of(dentry), .mount = mount ? address_of(mount) : 0};
}

static __always_inline bool is_plain(const struct inode *inode)
{
    __u32 mode = inode ? inode->i_mode : 0;
    return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode);
}

/* Whether the file has no other hard link, so that the right to write is all that it needs. */
static __always_inline bool is_plain_and_single(const struct plan *plan,
                                                const struct dentry *dentry)
{
    const struct inode *inode = dentry->d_inode;
    if (!inode || !S_ISREG(inode->i_mode))
        return is_plain(inode);
    /* Read the count first: note_removal sets PLAN_REMOVED_LINKS before the count drops. */
    unsigned int links = inode->i_nlink;
    barrier_var(links);
    if (links != 1 || !dentry->d_hash.pprev)
        return false;
    __u64 name = address_of(dentry);
    return !(plan->flags & PLAN_REMOVED_LINKS) || !bpf_map_lookup_elem(&notes, &name);
}

/* Pipes, sockets, memfds and the layers behind an overlay: no path leads to them. */
static __always_inline bool is_internal_mount(__u64 vfsmount)
{
    return READ(struct mount, mount_of(vfsmount), mnt_ns) == MNT_NS_INTERNAL;
}

/* The full check of a call on one file that exists. `mount` is NULL if the hook is not told it. */
static __always_inline int check_existing(const struct principal *who, const struct dentry *dentry,
                                          const struct vfsmount *mount, __u32 op, __u32 flags)
{
    struct file_request request = {.at = {location_of(dentry, mount)}, .op = op, .flags = flags};
    if (request.at[0].mount && is_internal_mount(request.at[0].mount))
        return 0;
    return check_file(who, &request);
}

/* The same with the fast path first. Only hooks of frequent calls are worth a copy of that. */
static __always_inline int check_change(const struct principal *who, const struct dentry *dentry,
                                        const struct vfsmount *mount, __u32 op, __u32 flags)
{
    dentry = untrusted(dentry);
    const struct plan *plan = flags & REQUEST_FORBIDDEN ? NULL : fast_path_plan(who);
    if (plan && is_plain_and_single(plan, dentry) &&
        fast_path_walk(plan, dentry, location_of(dentry, mount).mount, RIGHT_WRITE))
        return 0;
    return check_existing(who, dentry, mount, op, flags);
}
