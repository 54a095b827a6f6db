#include "engine/bpf/support.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "engine/helper/program.h"
#include "engine/privileged/pins.h"

/* A symlink, whose text names the build and the boot. */
#define FAILURE_NOTE "/run/bpfsbx.no-bpf-lsm"

#define INACTIVE_FIX                                                                               \
    "boot with %s (GRUB_CMDLINE_LINUX in /etc/default/grub, then update-grub; on WSL2, "           \
    "kernelCommandLine in .wslconfig)"

char *support_active_modules(void)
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

bool support_is_known_inactive(void)
{
    AUTO_FREE char *modules = support_active_modules();
    return modules && !lists_bpf(modules);
}

char *support_lsm_argument(void)
{
    AUTO_FREE char *modules = support_active_modules();
    const char *list = modules ? modules : "landlock,lockdown,yama,integrity,apparmor";
    return xasprintf("lsm=%s%s", list, lists_bpf(list) ? "" : ",bpf");
}

/* The loader removes this cgroup again unless the hooks have run. */
static bool is_loaded(void)
{
    struct error ignored;
    AUTO_CLOSE int tree = cgroup_tree_open(&ignored);
    AUTO_FREE char *cgroup = xasprintf(CGROUP_PREFIX "%s", pins_id());
    return tree >= 0 && faccessat(tree, cgroup, F_OK, 0) == 0;
}

static char *describe_build_and_boot(void)
{
    AUTO_BUFFER struct buffer boot = {0};
    (void)file_read_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &boot);
    return xasprintf("%s-%.36s", pins_id(), buffer_text(&boot));
}

bool support_is_ruled_out(void)
{
    if (is_loaded())
        return false;
    char noted[64] = "";
    if (readlink(FAILURE_NOTE, noted, sizeof(noted) - 1) < 0)
        return support_is_known_inactive();
    AUTO_FREE char *present = describe_build_and_boot();
    return !strcmp(noted, present) || support_is_known_inactive();
}

void support_note_failure(void)
{
    AUTO_FREE char *present = describe_build_and_boot();
    support_forget_failure();
    (void)!symlink(present, FAILURE_NOTE);
}

void support_forget_failure(void)
{
    (void)unlink(FAILURE_NOTE);
}

static enum lsm_state ask_helper(const char *command)
{
    struct error error;
    int result = helper_program_run(command, NULL, NULL, &error);
    if (result < 0)
        report("%s", error.text);
    return result < 0 ? LSM_UNTRIED : (enum lsm_state)result;
}

enum lsm_state support_try_lsm(void)
{
    return ask_helper(HELPER_COMMAND_TRY_LSM);
}

enum lsm_state support_foresee_lsm(void)
{
    if (is_loaded())
        return LSM_WORKS;
    return support_is_known_inactive() ? LSM_INACTIVE : ask_helper(HELPER_COMMAND_FIND_LSM);
}

int support_require_lsm(struct error *error)
{
    return is_loaded() ? 0 : helper_program_run(HELPER_COMMAND_REQUIRE_LSM, NULL, NULL, error);
}

int support_explain_inactive(struct error *error)
{
    AUTO_FREE char *argument = support_lsm_argument();
    return error_set(error, EOPNOTSUPP, "the bpf security module is inactive; " INACTIVE_FIX,
                     argument);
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
