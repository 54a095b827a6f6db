/*
 * The few commands of bpf(2) that using the loaded programs takes, so that only bpfsbx-helper needs
 * libbpf. A failure gives -errno, and also sets errno.
 */
#pragma once

#include <linux/bpf.h>
#include <stddef.h>

int map_lookup(int map, const void *key, void *value);
int map_update(int map, const void *key, const void *value, __u64 flags);
int map_delete(int map, const void *key);

/* Each takes the number of entries in *count, and leaves there how many it dealt with. */
int map_update_batch(int map, const void *keys, const void *values, __u32 *count);
int map_delete_batch(int map, const void *keys, __u32 *count);
/* `from` is NULL, or the `next` of the call before. Gives -ENOENT with the last entries. */
int map_lookup_batch(int map, const void *from, void *next, void *keys, void *values, __u32 *count);

/* These give a descriptor. */
int map_create_ring(__u32 bytes);
/* An array of one 32-bit value or, if `inner` is not -1, of one map like `inner`. */
int map_create_single(int inner);
int map_open_by_id(__u32 id);
int pin_open(const char *path);

/* 0 if it is no map. */
size_t map_value_size(int map);
/* Runs a syscall program, which may change its context, and gives what the program returned. */
int program_run(int program, void *context, __u32 size);
