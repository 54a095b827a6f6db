#include "engine/bpf/support.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/file.h"
#include "engine/privileged/pins.h"

#define KERNEL_NEEDED "use Linux 6.1 or later (6.4 on arm64), built with CONFIG_BPF_LSM and BTF"
#define INACTIVE_FIX                                                                               \
    "boot with %s (GRUB_CMDLINE_LINUX in /etc/default/grub, then update-grub; on WSL2, "           \
    "kernelCommandLine in .wslconfig)"

enum {
    TRIAL_COMMAND = 0x62706673
};

/* NULL where securityfs is not mounted. */
static char *active_modules(void)
{
    AUTO_BUFFER struct buffer list = {0};
    if (file_read_at(AT_FDCWD, "/sys/kernel/security/lsm", 4096, &list) < 0)
        return NULL;
    return xstrndup(buffer_text(&list), strcspn(buffer_text(&list), "\n"));
}

static bool lists_bpf(const char *modules)
{
    AUTO_FREE char *padded = xasprintf(",%s,", modules);
    return strstr(padded, ",bpf,");
}

static bool is_known_inactive(void)
{
    AUTO_FREE char *modules = active_modules();
    return modules && !lists_bpf(modules);
}

char *support_lsm_argument(void)
{
    AUTO_FREE char *modules = active_modules();
    const char *list = modules ? modules : "landlock,lockdown,yama,integrity,apparmor";
    return xasprintf("lsm=%s%s", list, lists_bpf(list) ? "" : ",bpf");
}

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

enum lsm_state support_try_lsm(void)
{
    __u32 hook = find_trial_hook();
    if (!hook)
        return LSM_NOT_BUILT;
    if (is_known_inactive())
        return LSM_INACTIVE;
    if (!account_is_privileged())
        return LSM_UNTRIED;
    AUTO_CLOSE int program = load_trial(hook);
    AUTO_CLOSE int link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);
    if (link < 0)
        return LSM_REFUSED;
    return fcntl(program, TRIAL_COMMAND) < 0 && errno == CANARY_ERRNO ? LSM_WORKS : LSM_INACTIVE;
}

enum lsm_state support_foresee_lsm(void)
{
    /* The loader removes this cgroup again unless the hooks have run. */
    struct error ignored;
    AUTO_CLOSE int tree = cgroup_tree_open(&ignored);
    AUTO_FREE char *cgroup = xasprintf(CGROUP_PREFIX "%s", pins_id(KIND_BPF));
    if (tree >= 0 && faccessat(tree, cgroup, F_OK, 0) == 0)
        return LSM_WORKS;
    if (is_known_inactive())
        return LSM_INACTIVE;
    return find_trial_hook() ? LSM_UNTRIED : LSM_NOT_BUILT;
}

int support_require_lsm(struct error *error)
{
    enum lsm_state state = support_foresee_lsm();
    int result = state == LSM_WORKS ? 0 : support_check(KIND_BPF, error);
    if (result < 0 || state == LSM_WORKS)
        return result;
    if (state == LSM_NOT_BUILT)
        return support_explain_missing(error);
    bool may_load = account_is_privileged();
    AUTO_CLOSE int program = may_load ? load_trial(find_trial_hook()) : -1;
    if (may_load && program < 0)
        return support_explain_load(-program, "a trial program", error);
    AUTO_FREE char *modules = active_modules();
    if (!may_load || !modules)
        report("this needs BPF-LSM, and only a trial shows whether it works here; run 'sudo bpfsbx "
               "doctor'");
    return 0;
}

int support_check(enum engine_kind kind, struct error *error)
{
    if (access("/sys/kernel/btf/vmlinux", F_OK) < 0)
        return error_set(error, EOPNOTSUPP, "this kernel has no BTF; " KERNEL_NEEDED);
    if (kind != KIND_BPF || !is_known_inactive())
        return 0;
    if (!find_trial_hook())
        return support_explain_missing(error);
    AUTO_FREE char *argument = support_lsm_argument();
    return error_set(error, EOPNOTSUPP, "the bpf security module is inactive; " INACTIVE_FIX,
                     argument);
}

int support_explain_load(int code, const char *details, struct error *error)
{
    if (code == EPERM)
        return error_set(error, EOPNOTSUPP,
                         "this kernel refuses BPF-LSM programs; use a kernel that allows them, "
                         "as real root outside any container");
    return error_set(error, EOPNOTSUPP, "the BPF programs do not load (%s: %s); " KERNEL_NEEDED,
                     strerror(code), details);
}

int support_explain_inert(struct error *error)
{
    AUTO_FREE char *argument = support_lsm_argument();
    return error_set(
        error, EOPNOTSUPP,
        "the BPF hooks are attached but refuse nothing; run 'bpfsbx unload' if their "
        "pins were tampered with, or else the bpf security module is inactive: " INACTIVE_FIX,
        argument);
}

int support_explain_missing(struct error *error)
{
    return error_set(error, EOPNOTSUPP, "this kernel was built without BPF-LSM; " KERNEL_NEEDED);
}
