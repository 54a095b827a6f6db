/* Keeps the `owned` map up to date as tasks create and remove objects. */
#include "bpf/owned.h"

#include "bpf/foreign.h"

__noinline int identify_inode(__u64 inode, struct owned_key *key)
{
    if (!key)
        return 0;
    key->address = READ(struct inode, inode, i_sb);
    key->generation = (__u32)READ(struct inode, inode, i_generation);
    key->is_inode = true;
    /* devpts reuses a number while the old inode still exists, and never evicts an inode. */
    bool is_terminal = READ(struct super_block, key->address, s_magic) == DEVPTS_SUPER_MAGIC;
    key->number = is_terminal ? inode : READ(struct inode, inode, i_ino);
    return 0;
}

__noinline int owned_forget(const struct owned_key *object)
{
    if (!object)
        return 0;
    struct owned_key key = *object;
    const struct owned *found = bpf_map_lookup_elem(&owned, &key);
    if (!found)
        return 0;
    struct owned record = {.slot = found->slot, .serial = found->serial};
    if (bpf_map_delete_elem(&owned, &key) == 0)
        owned_count(&record, -1);
    return 0;
}

__noinline int owned_claim(const struct principal *who, const struct owned_key *object,
                           enum owned_kind kind, __u32 quota)
{
    struct owned record = {.kind = (__u16)kind, .ipc_id = -1};
    if (!who || !object)
        return false;
    struct principal rest = record.owner = *who;
    const struct plan *plan = take_layer(&rest);
    if (!plan)
        return false;
    record.slot = plan->slot;
    if (!object->is_inode && removes_temporary_files(plan))
        record.flags = OWNED_TEMPORARY;
    const struct slot *slot = bpf_map_lookup_elem(&slots, &record.slot);
    if (!slot)
        return false;
    record.serial = slot->serial;

    struct owned_key key = *object;
    const struct owned *old = bpf_map_lookup_elem(&owned, &key);
    if (old && old->serial == record.serial && key.is_inode)
        return true;
    owned_forget(&key);
    return owned_add(&key, &record, quota);
}

__noinline int owned_claim_entry(const struct principal *who, __u64 inode, __u64 dentry,
                                 __u32 flags)
{
    struct owned_key key = {0};
    identify_inode(inode, &key);
    struct owned *record =
        owned_claim(who, &key, OWNED_INODE, OWNED_QUOTA) ? bpf_map_lookup_elem(&owned, &key) : NULL;
    if (!record)
        return 0;
    record->flags = (__u16)flags;
    record->names[1] = record->names[0];
    record->names[0] = (__u32)READ(struct dentry, dentry, d_name.hash);
    return 0;
}

static __noinline int claim_if_noted(const struct dentry *dentry, __u64 inode)
{
    struct principal who;
    if (!find_current(&who))
        return 0;
    __u64 name = address_of(dentry);
    unsigned long magic = untrusted(dentry)->d_sb->s_magic;
    __u32 flags = OWNED_ENTRY;
    if (magic == MQUEUE_MAGIC) {
        flags |= OWNED_TEMPORARY;
    } else if (magic != DEVPTS_SUPER_MAGIC) {
        struct note *note = bpf_map_lookup_elem(&notes, &name);
        if (!note || note->creator != (__u32)bpf_get_current_pid_tgid())
            return 0;
        note->creator = 0;
        flags = note->flags;
    }
    owned_claim_entry(&who, inode, name, flags);
    return 0;
}

/* The path hooks run before the kernel knows that a name is free, so the claim is made here. */
SEC("lsm/d_instantiate")
int BPF_PROG(claim_new_entry, struct dentry *dentry, struct inode *inode)
{
    /* Sockets and pipes are in no directory. */
    if (dentry->d_parent == dentry)
        return 0;
    /* When a look-up finds an existing file, the dentry is not hashed yet. A new file's is. */
    if (dentry->d_hash.pprev || dentry->d_sb->s_magic == DEVPTS_SUPER_MAGIC)
        claim_if_noted(dentry, address_of(inode));
    if (dentry->d_hash.pprev)
        note_written(dentry, address_of(inode));
    return 0;
}

SEC("lsm/inode_free_security")
int BPF_PROG(forget_removed_inode, struct inode *inode)
{
    if (inode->i_nlink || !globals.owned)
        return 0;
    struct owned_key key = {
        .address = address_of(inode->i_sb),
        .number = inode->i_sb->s_magic == DEVPTS_SUPER_MAGIC ? address_of(inode) : inode->i_ino,
        .generation = inode->i_generation,
        .is_inode = true,
    };
    owned_forget(&key);
    return 0;
}
