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

extern const volatile struct castable_types castable_types;
/* bpftool 7.5 cannot link two files that mark a function as the kernel's. The first one does. */
#ifdef MARKS_KERNEL_FUNCTIONS
extern void *bpf_rdonly_cast(const void *object, __u32 type) __ksym __weak;
#else
extern void *bpf_rdonly_cast(const void *object, __u32 type) __weak;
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

#define ID_IF_IT_IS(name, object)                                                                  \
    _Generic(object, struct name * : castable_types.name, default : 0U)
#define CASTABLE_ID(object)                                                                        \
    (ID_IF_IT_IS(dentry, object) | ID_IF_IT_IS(inode, object) | ID_IF_IT_IS(super_block, object))

/*
 * A field of a kernel object that is known only by its address. A failed read gives 0. A cast and
 * a load cost a tenth of the helper.
 */
#define READ(type, address, field)                                                                 \
    ({                                                                                             \
        type *read_object = (type *)(address);                                                     \
        __u32 read_type = CASTABLE_ID(read_object);                                                \
        __u64 read_value = 0;                                                                      \
        if (read_type) {                                                                           \
            type *read_cast = bpf_rdonly_cast(read_object, read_type);                             \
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
    __u32 type = castable_types.dentry;
    return type ? bpf_rdonly_cast(dentry, type) : dentry;
}

/* Untrusted, for the same reason. */
static __always_inline const struct task_struct *current_task(void)
{
    __u32 type = castable_types.task;
    return type ? bpf_rdonly_cast((void *)bpf_get_current_task(), type)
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
