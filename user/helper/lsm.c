#include "helper/lsm.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>

#include "base/account.h"
#include "base/cleanup.h"
#include "bpf/shared.h"

#define KERNEL_NEEDED "use Linux 6.1 or later (6.4 on arm64), built with CONFIG_BPF_LSM and BTF"

enum {
    TRIAL_COMMAND = 0x62706673
};

/* 0 if the kernel has no such hook. */
static __u32 find_trial_hook(void)
{
    libbpf_set_print(NULL);
    struct btf *kernel = btf__load_vmlinux_btf();
    __s32 id = kernel ? btf__find_by_name_kind(kernel, "bpf_lsm_file_fcntl", BTF_KIND_FUNC) : 0;
    btf__free(kernel);
    return id > 0 ? (__u32)id : 0;
}

/* It refuses one fcntl command that does not exist, and so disturbs no one. */
static int load_trial(__u32 hook)
{
    static const struct bpf_insn trial[] = {
        {.code = BPF_LDX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_2, .src_reg = BPF_REG_1, .off = 8},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP32 | BPF_JNE | BPF_K, .dst_reg = BPF_REG_2, .off = 1, .imm = TRIAL_COMMAND},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = -CANARY_ERRNO},
        {.code = BPF_JMP | BPF_EXIT},
    };
    struct bpf_prog_load_opts options = {
        .sz = sizeof(options), .expected_attach_type = BPF_LSM_MAC, .attach_btf_id = hook};
    return bpf_prog_load(BPF_PROG_TYPE_LSM, "bpfsbx_trial", "GPL", trial, ARRAY_SIZE(trial),
                         &options);
}

enum lsm_state lsm_find(void)
{
    return find_trial_hook() ? LSM_UNTRIED : LSM_NOT_BUILT;
}

enum lsm_state lsm_try(void)
{
    __u32 hook = find_trial_hook();
    if (!hook)
        return LSM_NOT_BUILT;
    if (support_is_known_inactive())
        return LSM_INACTIVE;
    if (!account_is_privileged())
        return LSM_UNTRIED;
    AUTO_CLOSE int program = load_trial(hook);
    AUTO_CLOSE int link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);
    if (link < 0)
        return LSM_REFUSED;
    return fcntl(program, TRIAL_COMMAND) < 0 && errno == CANARY_ERRNO ? LSM_WORKS : LSM_INACTIVE;
}

int lsm_require(struct error *error)
{
    int result = lsm_check(error);
    if (result < 0)
        return result;
    __u32 hook = find_trial_hook();
    if (!hook)
        return lsm_explain_missing(error);
    bool may_load = account_is_privileged();
    AUTO_CLOSE int program = may_load ? load_trial(hook) : -1;
    if (may_load && program < 0)
        return lsm_explain_load(-program, "a trial program", error);
    AUTO_FREE char *modules = support_active_modules();
    if (!may_load || !modules)
        report("this needs BPF-LSM, and only a trial shows whether it works here; run 'sudo bpfsbx "
               "doctor'");
    return 0;
}

int lsm_check(struct error *error)
{
    if (access("/sys/kernel/btf/vmlinux", F_OK) < 0)
        return error_set(error, EOPNOTSUPP, "this kernel has no BTF; " KERNEL_NEEDED);
    if (!support_is_known_inactive())
        return 0;
    if (!find_trial_hook())
        return lsm_explain_missing(error);
    return support_explain_inactive(error);
}

int lsm_explain_load(int code, const char *details, struct error *error)
{
    if (code == EPERM)
        return error_set(error, EOPNOTSUPP,
                         "this kernel refuses BPF-LSM programs; use a kernel that allows them, "
                         "as real root outside any container");
    return error_set(error, EOPNOTSUPP, "the BPF programs do not load (%s: %s); " KERNEL_NEEDED,
                     strerror(code), details);
}

int lsm_explain_missing(struct error *error)
{
    return error_set(error, EOPNOTSUPP, "this kernel was built without BPF-LSM; " KERNEL_NEEDED);
}
