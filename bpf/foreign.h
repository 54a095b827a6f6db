/*
 * Records each file that enters a sandbox's temporary directories but that the sandbox did not
 * make, so that the clean-up does not remove it. Those directories are its run directory and its
 * OWNED_TEMPORARY entries.
 */
#pragma once

#include "bpf/owned.h"

/* The sandboxes that would remove a file: slots counted from 1, or 0. Nesting can give both. */
struct cleaners {
    __u32 of_entry;         /* the one whose OWNED_TEMPORARY entry holds the file */
    __u32 of_run_directory; /* the one whose run directory holds it */
};

enum arrival_kind {
    ARRIVAL_WRITTEN, /* made, or opened for writing */
    ARRIVAL_MOVED,
    ARRIVAL_LINKED,
};

struct arrival {
    struct cleaners at;   /* who would remove the file at its new place */
    struct cleaners from; /* for rename(2) and link(2): the same for the source */
    __u64 source;         /* for those two: the source's dentry */
    __u64 inode;          /* the file's address */
    __u32 kind;           /* enum arrival_kind */
};

/* For a dentry that lies directly in a shared directory. */
int add_cleaners(struct cleaners *found, __u64 dentry);
int note_arrival_for(const struct arrival *arrival, __u32 cleaner);

static __always_inline void note_arrival(const struct arrival *arrival)
{
    if (arrival->at.of_entry)
        note_arrival_for(arrival, arrival->at.of_entry);
    if (arrival->at.of_run_directory)
        note_arrival_for(arrival, arrival->at.of_run_directory);
}

struct cleaner_search {
    const struct dentry *dentry;
    struct cleaners found;
};

static __always_inline bool is_in_shared_directory(const struct dentry *dentry)
{
    return dentry->d_parent->d_inode->i_mode & SHARED_DIRECTORY_MODE;
}

static long cleaner_step(__u32 index, struct cleaner_search *search)
{
    const struct dentry *dentry = search->dentry;
    search->dentry = dentry->d_parent;
    if (search->dentry == dentry)
        return 1;
    if (is_in_shared_directory(dentry))
        add_cleaners(&search->found, address_of(dentry));
    return 0;
}

/* The clean-up enters no mount, so this stays on the dentry's file system. */
static __always_inline struct cleaners find_cleaners(const struct dentry *dentry)
{
    struct cleaner_search search = {.dentry = untrusted(dentry)};
    if (globals.sandboxes)
        bpf_loop(MAX_DEPTH, cleaner_step, &search, 0);
    return search.found;
}

static __noinline __attribute__((unused)) int note_written(const struct dentry *dentry, __u64 inode)
{
    /* If there is only one sandbox, what it makes cannot be foreign to any. */
    if (globals.sandboxes == 1 && is_in_sandbox())
        return 0;
    note_arrival(
        &(struct arrival){.at = find_cleaners(dentry), .inode = inode, .kind = ARRIVAL_WRITTEN});
    return 0;
}

/* `before` is what find_cleaners returned for the source before the move was checked. */
static __noinline __attribute__((unused)) int note_moved(const struct dentry *from,
                                                         const struct dentry *to,
                                                         const struct cleaners *before, __u32 kind)
{
    struct arrival arrival = {.at = find_cleaners(to),
                              .from = *before,
                              .source = address_of(from),
                              .inode = address_of(untrusted(from)->d_inode),
                              .kind = kind};
    /* A record is keyed by inode, so the source's record also holds at the destination. */
    if (is_in_shared_directory(untrusted(to)))
        add_cleaners(&arrival.at, arrival.source);
    note_arrival(&arrival);
    return 0;
}
