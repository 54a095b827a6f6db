#include "cli/examine.h"

#include <fcntl.h>

#include "engine/engine.h"
#include "engine/limits/place.h"
#include "engine/privileged/pins.h"

static void examine_privilege(finding_list *findings, bool has_daemon)
{
    bool is_root = account_is_privileged() && programs_may_load();
    finding_expect(findings, "privilege", is_root || has_daemon,
                   is_root ? "root" : "through the daemon",
                   "none, and the landlock engine needs none",
                   "The bpf engine needs root, the daemon, or --engine bpf, which calls sudo.");
}

static void examine_cgroups(finding_list *findings)
{
    struct error error = {""};
    AUTO_CLOSE int tree = cgroup_tree_open(&error);
    bool is_read_only = tree >= 0 && faccessat(tree, ".", W_OK, 0) < 0 && errno == EROFS;
    if (!finding_expect(findings, "cgroup2", tree >= 0 && !is_read_only, "mounted",
                        is_read_only ? "mounted read-only, as in a container" : error.text,
                        "Only the bpf engine, --memory, --pids and --cpus need it."))
        return;

    limit_kinds present = limit_kinds_at(tree, "/");
    AUTO_BUFFER struct buffer missing = {0};
    for (enum cgroup_limit kind = 0; kind < LIMIT_COUNT; kind++)
        if (!(present & 1U << kind))
            buffer_printf(&missing, "%s%s", missing.length ? ", " : "no limits on ",
                          cgroup_controller(kind));
    finding_expect(
        findings, "controllers", !missing.length, "memory, pids and cpu", buffer_text(&missing),
        "Boot with systemd.unified_cgroup_hierarchy=1 cgroup_no_v1=all. Only limits need them.");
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

static enum lsm_state find_lsm_state(enum engine_kind engine)
{
    enum lsm_state state = engine == KIND_BPF ? LSM_WORKS : support_try_lsm();
    if (state != LSM_UNTRIED)
        return state;
    /* Root may have tried already on this boot. */
    return support_is_ruled_out() ? LSM_REFUSED : support_foresee_lsm();
}

static void examine_lsm(finding_list *findings, enum engine_kind engine)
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
        [LSM_UNTRIED] = {"untried", "untried: it is built, and only root can find out if it works",
                         "To find out, run: sudo bpfsbx doctor"},
    };
    enum lsm_state state = find_lsm_state(engine);
    struct finding *finding =
        finding_add(findings, "bpf-lsm", state == LSM_WORKS, texts[state].detail);
    finding->state = texts[state].state;
    if (texts[state].fix)
        string_list_add(&finding->fix, texts[state].fix);
    if (state == LSM_INACTIVE)
        add_boot_fix(&finding->fix);
}

static string_list list_gaps(void)
{
    struct assessment assessment = {0};
    struct error ignored;
    (void)engine_operations_of(KIND_LANDLOCK)->assess(NULL, false, &assessment, &ignored);
    string_list_free(&assessment.unenforceable);
    return assessment.gaps;
}

static bool has_daemon(void)
{
    AUTO_CLOSE int daemon = helper_connect_to_daemon();
    return daemon >= 0;
}

struct examination examine_machine(void)
{
    struct examination found = {0};
    finding_list *findings = &found.findings;
    found.engine = examine_exec(findings);
    examine_landlock(findings, &found.landlock);
    if (found.engine == KIND_LANDLOCK) {
        examine_limits(findings);
        found.gaps = list_gaps();
    }

    bool daemon_runs = has_daemon();
    examine_privilege(findings, daemon_runs);
    finding_expect(findings, "btf", access("/sys/kernel/btf/vmlinux", F_OK) == 0, "present",
                   "the kernel does not describe its types",
                   "The bpf engine needs a kernel built with CONFIG_DEBUG_INFO_BTF.");
    examine_cgroups(findings);
    examine_lsm(findings, found.engine);
    finding_expect(findings, "daemon", daemon_runs, "running", "not running",
                   "It enforces host scopes, and gives users the bpf engine and limits without "
                   "sudo: systemctl enable --now bpfsbx");
    return found;
}

void examination_free(struct examination *found)
{
    finding_list_free(&found->findings);
    string_list_free(&found->gaps);
}
