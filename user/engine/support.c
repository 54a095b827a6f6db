#include "engine/support.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

#define KERNEL_NEEDED "use Linux 6.1 or later (6.4 on arm64), built with CONFIG_BPF_LSM and BTF"
#define INACTIVE_FIX                                                                               \
    "boot with lsm=%s,bpf (GRUB_CMDLINE_LINUX in /etc/default/grub, then update-grub; on WSL2, "   \
    "kernelCommandLine in .wslconfig)"

/* NULL where securityfs is not mounted. */
static char *active_modules(void)
{
    AUTO_BUFFER struct buffer list = {0};
    if (file_read_at(AT_FDCWD, "/sys/kernel/security/lsm", 4096, &list) < 0)
        return NULL;
    return xstrndup(buffer_text(&list), strcspn(buffer_text(&list), "\n"));
}

int support_check(enum engine_kind kind, struct error *error)
{
    if (access("/sys/kernel/btf/vmlinux", F_OK) < 0)
        return error_set(error, EOPNOTSUPP, "this kernel has no BTF; " KERNEL_NEEDED);
    AUTO_FREE char *modules = active_modules();
    AUTO_FREE char *padded = modules ? xasprintf(",%s,", modules) : NULL;
    if (kind == KIND_BPF && padded && !strstr(padded, ",bpf,"))
        return error_set(error, EOPNOTSUPP, "the bpf security module is inactive; " INACTIVE_FIX,
                         modules);
    return 0;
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
    AUTO_FREE char *modules = active_modules();
    return error_set(
        error, EOPNOTSUPP,
        "the BPF hooks are attached but refuse nothing; run 'bpfsbx unload' if their "
        "pins were tampered with, or else the bpf security module is inactive: " INACTIVE_FIX,
        modules ? modules : "THE_PRESENT_LIST");
}

int support_explain_missing(struct error *error)
{
    return error_set(error, EOPNOTSUPP, "this kernel was built without BPF-LSM; " KERNEL_NEEDED);
}
