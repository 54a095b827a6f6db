/*
 * The kernel's types, cut down to the fields that the programs read. libbpf finds each field's
 * real offset at load time, so order and omissions here do not matter. A "___name" suffix marks
 * another version's form of the same type.
 */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct hlist_node {
    struct hlist_node *next;
};

struct list_head {
    struct list_head *next;
};

struct hlist_head {
    struct hlist_node *first;
};

struct hlist_bl_node {
    struct hlist_bl_node **pprev;
};

struct qstr {
    __u32 hash;
    __u32 len;
    const unsigned char *name;
};

struct super_block {
    __u32 s_dev;
    unsigned long s_magic;
    struct dentry *s_root;
    struct list_head s_mounts;
};

struct super_block___chained {
    struct mount *s_mounts;
};

struct inode {
    __u16 i_mode;
    unsigned int i_nlink;
    unsigned long i_ino;
    __u32 i_generation;
    struct super_block *i_sb;
    void *i_private;
};

struct seqcount {
    unsigned int sequence;
};

struct seqcount_spinlock {
    struct seqcount seqcount;
};

struct dentry {
    struct seqcount_spinlock d_seq;
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    unsigned char d_iname[32];
    struct super_block *d_sb;
};

union shortname_store {
    unsigned char string[32];
};

struct dentry___shortname {
    union shortname_store d_shortname;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct ns_common {
    unsigned int inum;
};

struct mnt_namespace {
    struct ns_common ns;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
    struct mnt_namespace *mnt_ns;
    int mnt_id;
    struct list_head mnt_instance;
    struct mount *mnt_next_for_sb;
};

struct nsproxy {
    struct mnt_namespace *mnt_ns;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct fs_struct {
    struct path root;
};

struct fown_struct {
    struct file *file;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    unsigned int f_flags;
    unsigned int f_mode;
    struct fown_struct f_owner;
    void *private_data;
};

struct iattr {
    unsigned int ia_valid;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct kernfs_node {
    __u64 id;
    const char *name;
    void *priv;
};

struct cgroup {
    int level;
    struct kernfs_node *kn;
    struct cgroup *ancestors[0];
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct pid {
    struct hlist_head tasks[4];
};

struct proc_inode {
    struct pid *pid;
    struct inode vfs_inode;
};

struct rlimit {
    unsigned long rlim_cur;
};

struct signal_struct {
    struct pid *pids[4];
    struct rlimit rlim[16];
};

typedef struct {
    __u32 val;
} kuid_t;

struct cred {
    kuid_t uid;
};

struct linux_binprm {
    struct file *file;
};

struct task_struct {
    unsigned int flags;
    char comm[16];
    __u64 start_time;
    struct task_struct *real_parent;
    struct nsproxy *nsproxy;
    int pid;
    int tgid;
    struct hlist_node pid_links[4];
    const struct cred *real_cred;
    const struct cred *cred;
    struct fs_struct *fs;
    struct files_struct *files;
    struct signal_struct *signal;
    struct css_set *cgroups;
};

struct sock_common {
    unsigned short skc_family;
    unsigned char skc_state;
};

struct sock_cgroup_data {
    struct cgroup *cgroup;
};

struct sock {
    struct sock_cgroup_data sk_cgrp_data;
    struct sock_common __sk_common;
    __u16 sk_type;
};

struct socket {
    struct sock *sk;
};

struct msghdr {
    void *msg_name;
};

struct sockaddr_un {
    unsigned short sun_family;
};

struct unix_address {
    int len;
    struct sockaddr_un name[0];
};

struct unix_sock {
    struct unix_address *addr;
    struct path path;
    struct sock *peer;
};

struct bpf_map {
    __u32 id;
};

struct kern_ipc_perm {
    int id;
};

#pragma clang attribute pop
