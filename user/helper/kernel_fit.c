#include "helper/kernel_fit.h"

#include <bpf/btf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "bpf/shared.h"
#include "castless.skel.h"
#include "castless_scopeless.skel.h"
#include "helper/lsm.h"
#include "programs.skel.h"
#include "scopeless.skel.h"

#define LSM_SECTION "lsm/"

/* Programs for hooks that only some kernels have, or have in only one of two forms. */
static const struct variant {
    const char *program;
    int arguments; /* 0 for any number */
} variants[] = {
    {"setattr_2_arguments", 2}, {"setattr_3_arguments", 3}, {"inode_set_acl", 0},
    {"inode_remove_acl", 0},    {"inode_file_setattr", 0},  {"file_ioctl_compat", 0},
};

/* 0 if there is none. */
static __u32 find_type(const struct btf *kernel, const char *name, __u32 kind)
{
    __s32 id = btf__find_by_name_kind(kernel, name, kind);
    return id < 0 ? 0 : (__u32)id;
}

/* -1 if the kernel has no such hook. Version numbers would not tell: distributions backport. */
static int count_arguments(const struct btf *kernel, const struct bpf_program *program)
{
    AUTO_FREE char *name =
        xasprintf("bpf_lsm_%s", bpf_program__section_name(program) + strlen(LSM_SECTION));
    __u32 id = find_type(kernel, name, BTF_KIND_FUNC);
    return id ? btf_vlen(btf__type_by_id(kernel, btf__type_by_id(kernel, id)->type)) : -1;
}

static struct castable_types find_castable_types(const struct btf *kernel)
{
    return (struct castable_types){
        .dentry = find_type(kernel, "dentry", BTF_KIND_STRUCT),
        .inode = find_type(kernel, "inode", BTF_KIND_STRUCT),
        .super_block = find_type(kernel, "super_block", BTF_KIND_STRUCT),
        .task = find_type(kernel, "task_struct", BTF_KIND_STRUCT),
        .path = find_type(kernel, "path", BTF_KIND_STRUCT),
        .file = find_type(kernel, "file", BTF_KIND_STRUCT),
    };
}

/* All builds have the same maps, programs and variables, so one skeleton serves them. */
static int open_build(struct programs *programs, const struct btf *kernel, bool with_scopes)
{
    static const void *(*const builds[2][2])(size_t *size) = {
        {castless_scopeless__elf_bytes, castless__elf_bytes},
        {scopeless__elf_bytes, programs__elf_bytes},
    };
    _Static_assert(sizeof(struct programs) == sizeof(struct castless_scopeless), "they are alike");
    bool can_cast = find_type(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC);
    int result = programs__create_skeleton(programs);
    if (result < 0)
        return result;
    programs->skeleton->data = builds[can_cast][with_scopes](&programs->skeleton->data_sz);
    result = bpf_object__open_skeleton(programs->skeleton, NULL);
    if (result == 0 && can_cast)
        programs->rodata->castable_types = find_castable_types(kernel);
    return result;
}

static void choose_variants(struct programs *programs, const struct btf *kernel)
{
    for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
        struct bpf_program *program =
            bpf_object__find_program_by_name(programs->obj, variants[i].program);
        int arguments = count_arguments(kernel, program);
        bpf_program__set_autoload(
            program, variants[i].arguments ? arguments == variants[i].arguments : arguments >= 0);
    }
}

int open_for_kernel(struct programs **out, bool with_scopes, const char *complaint,
                    struct error *error)
{
    struct btf *kernel = btf__load_vmlinux_btf();
    if (!kernel)
        return error_errno(error, "cannot read the kernel's BTF");
    *out = xcalloc(1, sizeof(**out));
    int result = open_build(*out, kernel, with_scopes);
    if (result < 0)
        result = lsm_explain_load(-result, complaint, error);
    else if (count_arguments(kernel, (*out)->progs.file_open) <= 0)
        result = lsm_explain_missing(error);
    else
        choose_variants(*out, kernel);
    btf__free(kernel);
    return result;
}
