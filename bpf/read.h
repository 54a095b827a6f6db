/* Reading the kernel's objects. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
/* Since 1.4 this header declares it too, in the way that cannot be linked; see below. */
#define bpf_rdonly_cast bpf_rdonly_cast_of_libbpf
#include <bpf/bpf_core_read.h>
#undef bpf_rdonly_cast

#include "bpf/shared.h"
#include "vmlinux/kernel.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "READ and WORD assume little-endian");

/*
 * The programs are built a second time with LACKS_CAST, for Linux 6.1. A test at load time would
 * leave dead code at every read, and the verifier moves the whole program to remove each piece.
 */
#ifdef LACKS_CAST
#define CAN_CAST 0
#else
#define CAN_CAST 1
#endif

extern const struct castable_types castable_types;
/* bpftool 7.5 cannot link two files that mark a function as the kernel's. The first one does. */
#ifdef MARKS_KERNEL_FUNCTIONS
extern void *bpf_rdonly_cast(const void *object, __u32 type) __attribute__((const)) __ksym __weak;
#else
extern void *bpf_rdonly_cast(const void *object, __u32 type) __attribute__((const)) __weak;
#endif

/*
 * Turns a pointer into a number without changing a bit. The verifier allows no arithmetic on a
 * pointer, and it drops a NULL test of a hook's argument as dead code.
 */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 number = (__u64)pointer;
    asm("%0 = le64 %0" : "+r"(number));
    return number;
}

#define IS_A(name, object) _Generic(object, struct name * : 1, default : 0)
#define IS_CASTABLE(object) (IS_A(dentry, object) | IS_A(inode, object) | IS_A(super_block, object))
#define ID_IF_IT_IS(name, object) (IS_A(name, object) ? castable_types.name : 0U)
#define CASTABLE_ID(object)                                                                        \
    (ID_IF_IT_IS(dentry, object) | ID_IF_IT_IS(inode, object) | ID_IF_IT_IS(super_block, object))

/*
 * A field of a kernel object that is known only by its address. A failed read gives 0. A cast and
 * a load cost a tenth of the helper.
 */
#define READ(type, address, field)                                                                 \
    ({                                                                                             \
        type *read_object = (type *)(address);                                                     \
        __u64 read_value = 0;                                                                      \
        if (CAN_CAST & IS_CASTABLE(read_object)) {                                                 \
            type *read_cast = bpf_rdonly_cast(read_object, CASTABLE_ID(read_object));              \
            __builtin_memcpy(&read_value, &read_cast->field, sizeof(read_cast->field));            \
            read_value = address_of((void *)read_value);                                           \
        } else {                                                                                   \
            __u64 read_copy = 0;                                                                   \
            bpf_core_read(&read_copy, sizeof(read_object->field), &read_object->field);            \
            read_value = read_copy;                                                                \
        }                                                                                          \
        read_value;                                                                                \
    })

/*
 * Returns the same dentry as an untrusted pointer, which loads faster: for each trusted pointer
 * that a program follows, the verifier searches all the kernel's types four times.
 */
static __always_inline const struct dentry *untrusted(const struct dentry *dentry)
{
    return CAN_CAST ? bpf_rdonly_cast(dentry, castable_types.dentry) : dentry;
}

/* These four are untrusted for the same reason. */
static __always_inline const struct path *untrusted_path(const struct path *path)
{
    return CAN_CAST ? bpf_rdonly_cast(path, castable_types.path) : path;
}

static __always_inline const struct file *untrusted_file(const struct file *file)
{
    return CAN_CAST ? bpf_rdonly_cast(file, castable_types.file) : file;
}

static __always_inline const struct task_struct *untrusted_task(const struct task_struct *task)
{
    return CAN_CAST ? bpf_rdonly_cast(task, castable_types.task) : task;
}

static __always_inline const struct task_struct *current_task(void)
{
    return CAN_CAST ? bpf_rdonly_cast((void *)bpf_get_current_task(), castable_types.task)
                    : bpf_get_current_task_btf();
}

#define WORD(a, b, c, d, e, f, g, h)                                                               \
    ((__u64)(a) | (__u64)(b) << 8 | (__u64)(c) << 16 | (__u64)(d) << 24 | (__u64)(e) << 32 |       \
     (__u64)(f) << 40 | (__u64)(g) << 48 | (__u64)(h) << 56)

/* The first eight bytes of a string in the kernel, to compare with a WORD. */
static __always_inline __u64 first_word(const void *text)
{
    __u64 word = 0;
    bpf_probe_read_kernel(&word, sizeof(word), text);
    return word;
}
