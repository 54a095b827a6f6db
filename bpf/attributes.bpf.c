/* Modes, owners, times, extended attributes, ACLs and ioctls. */
#include <asm/ioctls.h>
#include <linux/fs.h>
#include <linux/kd.h>

#include "bpf/files.h"
#include "bpf/refuse.h"

SEC("lsm/path_chmod")
int BPF_PROG(path_chmod, const struct path *path, __u16 mode)
{
    struct principal who;
    if (!find_current(&who))
        return 0;
    path = untrusted_path(path);
    /* Package managers set the mode that a file in their linked store already has. */
    const struct inode *inode = path->dentry->d_inode;
    bool changes_nothing = inode && !((inode->i_mode ^ mode) & 07777);
    return check_change(&who, path->dentry, path->mnt, EVENT_ATTR,
                        changes_nothing ? REQUEST_SAME_MODE : 0);
}

SEC("lsm/path_chown")
int BPF_PROG(path_chown, const struct path *path)
{
    struct principal who;
    path = untrusted_path(path);
    return find_current(&who) ? check_existing(&who, path->dentry, path->mnt, EVENT_ATTR, 0) : 0;
}

/* For the hooks that get a dentry and no mount. */
static __always_inline bool needs_check(struct principal *who, const struct dentry *dentry)
{
    if (!find_current(who))
        return false;
    /* With overridden credentials, overlayfs is repeating a checked call on one of its layers. */
    const struct task_struct *task = current_task();
    if (task->cred != task->real_cred)
        return false;
    dentry = untrusted(dentry);
    bool has_no_path = dentry->d_parent == dentry && dentry->d_sb->s_root != dentry;
    return !has_no_path;
}

static __always_inline int check_attribute(const struct dentry *dentry)
{
    struct principal who;
    return needs_check(&who, dentry) ? check_existing(&who, dentry, NULL, EVENT_ATTR, 0) : 0;
}

/* This checks only utimensat(2), since every other caller has passed a path hook. */
static __always_inline int check_times(const struct dentry *dentry, const struct iattr *change)
{
    unsigned int what = change->ia_valid;
    struct principal who;
    if (!(what & (ATTR_TIMES_SET | ATTR_TOUCH)) || !needs_check(&who, dentry))
        return 0;
    return check_change(&who, dentry, NULL, EVENT_ATTR, what & ATTR_TOUCH ? REQUEST_TOUCH : 0);
}

/* The loader picks between these two by the hook's number of arguments. */
SEC("lsm/inode_setattr")
int BPF_PROG(setattr_2_arguments, struct dentry *dentry, struct iattr *change)
{
    return check_times(dentry, change);
}

SEC("lsm/inode_setattr")
int BPF_PROG(setattr_3_arguments, void *idmap, struct dentry *dentry, struct iattr *change)
{
    return check_times(dentry, change);
}

/* On 6.1 a BPF hook here replaces the kernel's own check of security.* names, so deny those. */
static __always_inline int check_xattr(const struct dentry *dentry, const char *name)
{
    struct principal who;
    if (!needs_check(&who, dentry))
        return 0;
    bool is_security = first_word(name) == WORD('s', 'e', 'c', 'u', 'r', 'i', 't', 'y');
    return check_existing(&who, dentry, NULL, EVENT_ATTR, is_security ? REQUEST_FORBIDDEN : 0);
}

SEC("lsm/inode_setxattr")
int BPF_PROG(inode_setxattr, void *idmap, struct dentry *dentry, const char *name)
{
    return check_xattr(dentry, name);
}

SEC("lsm/inode_removexattr")
int BPF_PROG(inode_removexattr, void *idmap, struct dentry *dentry, const char *name)
{
    return check_xattr(dentry, name);
}

/* user.* attributes count as content. The others are like the mode, which stat(2) shows anyway. */
SEC("lsm/inode_getxattr")
int BPF_PROG(inode_getxattr, struct dentry *dentry, const char *name)
{
    struct principal who;
    if (!needs_check(&who, dentry) ||
        (__u32)first_word(name) != WORD('u', 's', 'e', 'r', 0, 0, 0, 0))
        return 0;
    return check_existing(&who, dentry, NULL, EVENT_READ, 0);
}

/* The next three exist only on newer kernels. Older ones use the xattr and ioctl hooks. */
SEC("lsm/inode_set_acl")
int BPF_PROG(inode_set_acl, void *idmap, struct dentry *dentry)
{
    return check_attribute(dentry);
}

SEC("lsm/inode_remove_acl")
int BPF_PROG(inode_remove_acl, void *idmap, struct dentry *dentry)
{
    return check_attribute(dentry);
}

SEC("lsm/inode_file_setattr")
int BPF_PROG(inode_file_setattr, struct dentry *dentry)
{
    return check_attribute(dentry);
}

/* Type and number, without the size that differs between 32-bit and 64-bit callers. */
#define REQUEST(type, number) ((type) << 8 | (number))

static __always_inline bool changes_attributes(__u32 request)
{
    switch (request) {
    case REQUEST('f', 2):   /* FS_IOC_SETFLAGS */
    case REQUEST('f', 4):   /* EXT4_IOC_SETVERSION */
    case REQUEST('f', 9):   /* EXT4_IOC_MIGRATE */
    case REQUEST('f', 19):  /* FS_IOC_SET_ENCRYPTION_POLICY */
    case REQUEST('f', 133): /* FS_IOC_ENABLE_VERITY */
    case REQUEST('v', 2):   /* FS_IOC_SETVERSION */
    case REQUEST('X', 32):  /* FS_IOC_FSSETXATTR */
    case REQUEST('r', 17):  /* FAT_IOCTL_SET_ATTRIBUTES */
    case REQUEST(0x94, 26): /* BTRFS_IOC_SUBVOL_SETFLAGS */
    case REQUEST(0x94, 37): /* BTRFS_IOC_SET_RECEIVED_SUBVOL */
        return true;
    default:
        return false;
    }
}

static __always_inline bool is_forbidden(__u32 request)
{
    switch (request) {
    /* These type into the terminal, now or at a later key press, or take it over. */
    case TIOCSTI:
    case TIOCLINUX:
    case TIOCCONS:
    case TIOCSETD:
    case KDSKBENT:
    case KDSKBSENT:
    case KDSKBDIACR:
    case KDSKBDIACRUC:
    case KDSETKEYCODE:
    /* These make, copy and remove btrfs subvolumes without passing any path hook. */
    case REQUEST(0x94, 1):
    case REQUEST(0x94, 14):
    case REQUEST(0x94, 15):
    case REQUEST(0x94, 23):
    case REQUEST(0x94, 24):
    case REQUEST(0x94, 63):
    /* FS_IOC_REMOVE_ENCRYPTION_KEY locks the user's files. */
    case REQUEST('f', 24):
        return true;
    default:
        return false;
    }
}

static __always_inline int check_ioctl(const struct file *file, __u32 command)
{
    __u32 request = command & 0xffff;
    if (is_forbidden(request))
        return refuse_if_confined(SUBJECT_IOCTL, command, -EPERM);
    struct principal who;
    file = untrusted_file(file);
    if (!changes_attributes(request) || !is_plain(file->f_inode) || !find_current(&who))
        return 0;
    return check_existing(&who, file->f_path.dentry, file->f_path.mnt, EVENT_ATTR, 0);
}

SEC("lsm/file_ioctl")
int BPF_PROG(file_ioctl, struct file *file, unsigned int command)
{
    return check_ioctl(file, command);
}

SEC("lsm/file_ioctl_compat")
int BPF_PROG(file_ioctl_compat, struct file *file, unsigned int command)
{
    return check_ioctl(file, command);
}
