#include "helper/kernel_fit.h"

#include <bpf/bpf.h>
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
#define HOOK_PREFIX "bpf_lsm_"

struct hook {
    const char *name;
    __u32 id; /* of its function in the kernel's BTF */
    int arguments;
};

/* The kernel's LSM hooks. libbpf asks for them until the process ends. */
static VECTOR(struct hook) hooks;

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

static void list_hooks(const struct btf *kernel)
{
    for (__u32 id = 1, count = btf__type_cnt(kernel); id < count; id++) {
        const struct btf_type *type = btf__type_by_id(kernel, id);
        const char *name = btf_is_func(type) ? btf__name_by_offset(kernel, type->name_off) : "";
        if (!strncmp(name, HOOK_PREFIX, strlen(HOOK_PREFIX)))
            *VECTOR_PUSH(&hooks) = (struct hook){xstrdup(name + strlen(HOOK_PREFIX)), id,
                                                 btf_vlen(btf__type_by_id(kernel, type->type))};
    }
}

/* NULL if the kernel has none. Version numbers would not tell: distributions backport. */
static const struct hook *find_hook(const struct bpf_program *program)
{
    VECTOR_FOR_EACH (hook, &hooks)
        if (!strcmp(hook->name, bpf_program__section_name(program) + strlen(LSM_SECTION)))
            return hook;
    return NULL;
}

static int name_hook(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
    (void)cookie;
    const struct hook *hook = find_hook(program);
    options->attach_btf_id = hook ? hook->id : 0;
    return hook ? 0 : -ESRCH;
}

/* By itself, libbpf would search all the kernel's types again for each program's hook. */
static int take_over_lsm_sections(const struct btf *kernel)
{
    list_hooks(kernel);
    LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .prog_prepare_load_fn = name_hook);
    return libbpf_register_prog_handler(LSM_SECTION, BPF_PROG_TYPE_LSM, BPF_LSM_MAC, &handler);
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
    static const void *(*const builds[2][2])(size_t * size) = {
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

static void choose_variants(struct programs *programs)
{
    for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
        struct bpf_program *program =
            bpf_object__find_program_by_name(programs->obj, variants[i].program);
        const struct hook *hook = find_hook(program);
        bpf_program__set_autoload(
            program, hook && (!variants[i].arguments || hook->arguments == variants[i].arguments));
    }
}

int open_for_kernel(struct programs **out, bool with_scopes, const char *complaint,
                    struct error *error)
{
    struct btf *kernel = btf__load_vmlinux_btf();
    if (!kernel)
        return error_errno(error, "cannot read the kernel's BTF");
    *out = xcalloc(1, sizeof(**out));
    int result = hooks.count ? 0 : take_over_lsm_sections(kernel);
    if (result < 0 || (result = open_build(*out, kernel, with_scopes)) < 0)
        result = lsm_explain_load(-result, complaint, error);
    else if (!find_hook((*out)->progs.file_open))
        result = lsm_explain_missing(error);
    else
        choose_variants(*out);
    btf__free(kernel);
    return result;
}
