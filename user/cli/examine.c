#include "cli/examine.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "engine/bpf/support.h"
#include "engine/engine.h"
#include "engine/helper/helper.h"
#include "engine/helper/program.h"
#include "engine/landlock/probe.h"
#include "engine/privileged/cgroup.h"
#include "engine/privileged/pins.h"

static struct finding *note(struct examination *found, const char *name, bool is_ok,
                            const char *state, const char *detail)
{
    struct finding *finding = VECTOR_PUSH(&found->findings);
    *finding =
        (struct finding){.name = name, .is_ok = is_ok, .state = state, .detail = xstrdup(detail)};
    return finding;
}

static bool expect(struct examination *found, const char *name, bool is_ok, const char *good,
                   const char *bad, const char *fix)
{
    struct finding *finding =
        note(found, name, is_ok, is_ok ? "ok" : "missing", is_ok ? good : bad);
    if (!is_ok && fix)
        string_list_add(&finding->fix, fix);
    return is_ok;
}

static bool examine_privilege(struct examination *found, bool has_daemon, enum sudo_state sudo)
{
    const char *way = NULL;
    if (account_is_privileged())
        way = "root";
    else if (has_daemon)
        way = "through the daemon";
    else if (sudo != SUDO_MISSING)
        way = sudo == SUDO_WORKS ? "through sudo" : "through sudo, if it accepts your password";
    return expect(found, "privilege", way, way, "not root, with no daemon and no sudo",
                  "Run as root, install sudo, or have root run: systemctl enable --now bpfsbx");
}

static bool examine_cgroups(struct examination *found)
{
    struct error error = {""};
    AUTO_CLOSE int tree = cgroup_tree_open(&error);
    bool is_read_only = tree >= 0 && faccessat(tree, ".", W_OK, 0) < 0 && errno == EROFS;
    if (!expect(found, "cgroup2", tree >= 0 && !is_read_only, "mounted",
                is_read_only ? "mounted read-only, as in a container" : error.text,
                is_read_only ? "Run bpfsbx on the host, or in a privileged container." : NULL))
        return false;

    AUTO_BUFFER struct buffer present = {0};
    AUTO_BUFFER struct buffer missing = {0};
    buffer_add_char(&present, ' ');
    (void)file_read_at(tree, "cgroup.controllers", 4096, &present);
    buffer_truncate(&present, strcspn(present.data, "\n"));
    buffer_add_char(&present, ' ');
    for (enum cgroup_limit kind = 0; kind < LIMIT_COUNT; kind++) {
        AUTO_FREE char *word = xasprintf(" %s ", cgroup_controller(kind));
        if (!strstr(present.data, word))
            buffer_printf(&missing, "%s%s", missing.length ? ", " : "no limits on ",
                          cgroup_controller(kind));
    }
    expect(found, "controllers", !missing.length, "memory, pids and cpu", buffer_text(&missing),
           "Boot with systemd.unified_cgroup_hierarchy=1 cgroup_no_v1=all. Only limits need them.");
    return true;
}

static void add_boot_fix(string_list *fix)
{
    AUTO_FREE char *argument = support_lsm_argument();
    *VECTOR_PUSH(fix) = xasprintf("Boot with %s", argument);
    string_list_add(
        fix,
        "GRUB: add it to GRUB_CMDLINE_LINUX in /etc/default/grub, run update-grub, and reboot.");
    *VECTOR_PUSH(fix) = xasprintf("WSL2: under [wsl2] in %%UserProfile%%\\.wslconfig, write "
                                  "kernelCommandLine = %s and run wsl --shutdown.",
                                  argument);
}

static void note_lsm(struct examination *found, enum lsm_state state)
{
    static const struct {
        const char *state;
        const char *detail;
        const char *fix;
    } texts[] = {
        [LSM_WORKS] = {"ok", "a trial program refused a call", NULL},
        [LSM_INACTIVE] = {"inactive", "inactive: the kernel has it, and was booted without it",
                          NULL},
        [LSM_REFUSED] =
            {"refused", "refused: this kernel will not load or attach LSM programs",
             "Use a kernel that allows them (6.4 or later on arm64), outside any container."},
        [LSM_NOT_BUILT] =
            {"not-built", "not built into this kernel",
             "Use a kernel built with CONFIG_BPF_LSM and BTF, as Debian's and Ubuntu's are."},
        [LSM_UNTRIED] = {"untried", "built and not known to be inactive; trying it takes root",
                         "To be sure, run: sudo bpfsbx doctor"},
    };
    struct finding *finding = note(found, "bpf-lsm", state == LSM_WORKS || state == LSM_UNTRIED,
                                   texts[state].state, texts[state].detail);
    if (texts[state].fix)
        string_list_add(&finding->fix, texts[state].fix);
    if (state == LSM_INACTIVE)
        add_boot_fix(&finding->fix);
}

static int examine_landlock(struct examination *found)
{
    struct error error = {""};
    struct landlock_support support = {0};
    int abi = landlock_probe(&support, &error) < 0 ? 0 : support.abi;
    AUTO_FREE char *version = xasprintf("ABI %d", abi);
    expect(found, "landlock", abi > 0, version, error.text, NULL);
    return abi;
}

struct examination examine_machine(void)
{
    struct examination found = {0};
    enum lsm_state lsm = support_try_lsm();
    enum sudo_state sudo = account_is_privileged() ? SUDO_MISSING : helper_try_lsm_with_sudo(&lsm);
    AUTO_CLOSE int daemon = helper_connect_to_daemon();

    bool can_run = examine_privilege(&found, daemon >= 0, sudo);
    /* support_try_lsm has already reported a missing helper. */
    can_run &= helper_program_open(&(struct error){""}) >= 0;
    can_run &= expect(&found, "btf", access("/sys/kernel/btf/vmlinux", F_OK) == 0, "present",
                      "the kernel does not describe its types",
                      "Use a kernel built with CONFIG_DEBUG_INFO_BTF.");
    can_run &= examine_cgroups(&found);
    note_lsm(&found, lsm);
    int abi = examine_landlock(&found);
    expect(&found, "daemon", daemon >= 0, "running", "not running",
           "Only host scopes and exec without sudo need it: systemctl enable --now bpfsbx");

    if (can_run && (lsm == LSM_WORKS || lsm == LSM_UNTRIED)) {
        found.engine = "bpf";
    } else if (can_run && abi > 0) {
        found.engine = "landlock";
        struct assessment assessment = {0};
        struct error ignored;
        (void)engine_operations_of(KIND_LANDLOCK)->assess(NULL, false, &assessment, &ignored);
        found.gaps = assessment.gaps;
        string_list_free(&assessment.unenforceable);
    }
    return found;
}

void examination_free(struct examination *found)
{
    VECTOR_FOR_EACH (finding, &found->findings) {
        free(finding->detail);
        string_list_free(&finding->fix);
    }
    free(found->findings.items);
    string_list_free(&found->gaps);
}
