#include "engine/privileged/bpf_call.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* bpf(2) wants every unused byte to be 0, which an initialiser of a union does not promise. */
#define ATTRIBUTES(name)                                                                           \
    union bpf_attr name;                                                                           \
    memset(&(name), 0, sizeof(name))

static int call(enum bpf_cmd command, union bpf_attr *attributes)
{
    int result = (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));
    return result < 0 ? -errno : result;
}

static int on_entry(enum bpf_cmd command, int map, const void *key, const void *value, __u64 flags)
{
    ATTRIBUTES(attributes);
    attributes.map_fd = (__u32)map;
    attributes.key = (uintptr_t)key;
    attributes.value = (uintptr_t)value;
    attributes.flags = flags;
    return call(command, &attributes);
}

int map_lookup(int map, const void *key, void *value)
{
    return on_entry(BPF_MAP_LOOKUP_ELEM, map, key, value, 0);
}

int map_update(int map, const void *key, const void *value, __u64 flags)
{
    return on_entry(BPF_MAP_UPDATE_ELEM, map, key, value, flags);
}

int map_delete(int map, const void *key)
{
    return on_entry(BPF_MAP_DELETE_ELEM, map, key, NULL, 0);
}

static int on_batch(enum bpf_cmd command, int map, const void *from, void *next, const void *keys,
                    const void *values, __u32 *count)
{
    ATTRIBUTES(attributes);
    attributes.batch.map_fd = (__u32)map;
    attributes.batch.in_batch = (uintptr_t)from;
    attributes.batch.out_batch = (uintptr_t)next;
    attributes.batch.keys = (uintptr_t)keys;
    attributes.batch.values = (uintptr_t)values;
    attributes.batch.count = *count;
    int result = call(command, &attributes);
    *count = attributes.batch.count;
    return result;
}

int map_update_batch(int map, const void *keys, const void *values, __u32 *count)
{
    return on_batch(BPF_MAP_UPDATE_BATCH, map, NULL, NULL, keys, values, count);
}

int map_delete_batch(int map, const void *keys, __u32 *count)
{
    return on_batch(BPF_MAP_DELETE_BATCH, map, NULL, NULL, keys, NULL, count);
}

int map_lookup_batch(int map, const void *from, void *next, void *keys, void *values, __u32 *count)
{
    return on_batch(BPF_MAP_LOOKUP_BATCH, map, from, next, keys, values, count);
}

int map_create_ring(__u32 bytes)
{
    ATTRIBUTES(attributes);
    attributes.map_type = BPF_MAP_TYPE_RINGBUF;
    attributes.max_entries = bytes;
    memcpy(attributes.map_name, "ring", sizeof("ring"));
    return call(BPF_MAP_CREATE, &attributes);
}

int map_create_single(int inner)
{
    ATTRIBUTES(attributes);
    attributes.map_type = inner == -1 ? BPF_MAP_TYPE_ARRAY : BPF_MAP_TYPE_ARRAY_OF_MAPS;
    attributes.key_size = attributes.value_size = sizeof(__u32);
    attributes.max_entries = 1;
    attributes.inner_map_fd = inner == -1 ? 0 : (__u32)inner;
    return call(BPF_MAP_CREATE, &attributes);
}

int map_open_by_id(__u32 id)
{
    ATTRIBUTES(attributes);
    attributes.map_id = id;
    return call(BPF_MAP_GET_FD_BY_ID, &attributes);
}

int pin_open(const char *path)
{
    ATTRIBUTES(attributes);
    attributes.pathname = (uintptr_t)path;
    return call(BPF_OBJ_GET, &attributes);
}

size_t map_value_size(int map)
{
    struct bpf_map_info information = {0};
    ATTRIBUTES(attributes);
    attributes.info.bpf_fd = (__u32)map;
    attributes.info.info_len = sizeof(information);
    attributes.info.info = (uintptr_t)&information;
    return call(BPF_OBJ_GET_INFO_BY_FD, &attributes) < 0 ? 0 : information.value_size;
}

int program_run(int program, void *context, __u32 size)
{
    ATTRIBUTES(attributes);
    attributes.test.prog_fd = (__u32)program;
    attributes.test.ctx_in = (uintptr_t)context;
    attributes.test.ctx_size_in = size;
    int result = call(BPF_PROG_TEST_RUN, &attributes);
    return result < 0 ? result : (int)attributes.test.retval;
}
