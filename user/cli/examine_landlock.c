/* Which path of the landlock engine this caller gets, and what would improve it. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/path.h"
#include "cli/examine.h"
#include "engine/limits/limiter.h"

static bool has_setting(const char *name, const char *value)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/%s", name);
    AUTO_BUFFER struct buffer text = {0};
    return file_read_at(AT_FDCWD, path, 64, &text) == 0 && !strcmp(buffer_text(&text), value);
}

static bool only_root_can_replace(const char *program)
{
    AUTO_FREE char *path = xstrdup(program);
    for (char *end = path + strlen(path); end > path; end = strrchr(path, '/')) {
        *end = '\0';
        struct stat status;
        if (stat(path, &status) < 0 || status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH))
            return false;
    }
    return true;
}

/* A profile goes by the program's path, so it would serve whatever a user can put there. */
static char *advise_apparmor(void)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *directory = path_parent(self ? self : "/");
    AUTO_FREE char *beside = xasprintf("%s/../share/bpfsbx/apparmor/bpfsbx", directory);
    AUTO_FREE char *profile = realpath(beside, NULL);
    if (!self || !profile || !only_root_can_replace(self) || !only_root_can_replace(profile))
        return xstrdup("AppArmor withholds them. Install bpfsbx's package, which has a profile for "
                       "them, or run 'sudo make install' and then this again.");
    return xasprintf(
        "AppArmor withholds them. Load bpfsbx's profile: sudo cp '%s' /etc/apparmor.d/ "
        "&& sudo apparmor_parser -r /etc/apparmor.d/bpfsbx",
        profile);
}

static char *advise_namespaces(void)
{
    if (has_setting("user/max_user_namespaces", "0\n"))
        return xstrdup("To allow them, run: sudo sysctl user.max_user_namespaces=15000");
    if (has_setting("kernel/unprivileged_userns_clone", "0\n"))
        return xstrdup("To allow them, run: sudo sysctl kernel.unprivileged_userns_clone=1");
    if (prctl(PR_GET_SECCOMP) > 0)
        return xstrdup("A seccomp filter is in place, as in a container, and may refuse them.");
    if (has_setting("kernel/apparmor_restrict_unprivileged_userns", "1\n"))
        return advise_apparmor();
    return xstrdup("To have them, run bpfsbx outside any chroot or container.");
}

void examine_landlock(finding_list *findings, struct landlock_support *out)
{
    struct error error = {""};
    bool has_landlock = landlock_probe(out, &error) >= 0;
    AUTO_FREE char *version = xasprintf("ABI %d", out->abi);
    if (!finding_expect(findings, "landlock", has_landlock, version, error.text, NULL))
        return;
    finding_expect(findings, "broker", out->has_broker, "a seccomp listener can be installed",
                   out->why_no_broker.text,
                   "With --best-effort, exec runs on Landlock alone, with the network closed.");

    struct finding *namespaces =
        finding_add(findings, "namespaces", out->has_namespaces,
                    out->has_namespaces ? "user, pid, mount and IPC" : out->why_no_namespaces.text);
    if (!out->has_namespaces) {
        *VECTOR_PUSH(&namespaces->fix) = advise_namespaces();
        string_list_add(&namespaces->fix,
                        "Without them every read goes through the broker, which is slower.");
    }
    if (out->has_broker)
        finding_expect(findings, "descriptors", out->can_copy_fds,
                       "the broker can copy a command's descriptors", "pidfd_getfd(2) is refused",
                       "Allow it in the container's seccomp profile. 'bpfsbx check' lists the "
                       "rules that need it.");
}

/* Puts a waiting child under limits that it cannot reach. */
static void try_limits(struct limiter *limiter)
{
    static const struct limit_values roomy = {
        {[LIMIT_MEMORY] = 1 << 30, [LIMIT_PIDS] = 100, [LIMIT_MILLICPUS] = 1000}};
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child == 0) {
        /* The helper moves only a process that cannot gain privilege. */
        (void)prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
        (void)close(ends[1]);
        pause();
        _exit(0);
    }
    if (child < 0) {
        limiter->kinds = 0;
        error_format_errno(&limiter->why_not, "cannot start a process to try them on");
        return;
    }
    close_fd(&ends[1]);
    (void)!read(ends[0], &(char){0}, 1);
    close_fd(&ends[0]);
    AUTO(string_list_free) string_list unenforceable = {0};
    limiter_apply(limiter, &roomy, child, &unenforceable);
    (void)kill(child, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

void examine_limits(finding_list *findings)
{
    static const char *const ways[] = {
        [LIMITER_DIRECT] = "in a cgroup that you may write",
        [LIMITER_SYSTEMD] = "in a scope that systemd delegates to you",
        [LIMITER_DAEMON] = "through the daemon",
    };
    struct limiter *limiter = limiter_open(ALL_LIMITS, NULL, false);
    if (limiter->kinds)
        try_limits(limiter);
    AUTO_BUFFER struct buffer detail = {0};
    AUTO_FREE char *why_not = NULL;
    for (enum cgroup_limit kind = 0; kind < LIMIT_COUNT; kind++) {
        if (limiter->kinds & 1U << kind)
            buffer_printf(&detail, "--%s ", cgroup_limit_name(kind));
        else if (!why_not)
            why_not = limiter_explain(limiter, kind);
    }
    if (limiter->kinds)
        buffer_printf(&detail, "%s%s", ways[limiter->way], why_not ? "; for the rest, " : "");
    buffer_add_text(&detail, why_not ? why_not : "");

    struct finding *finding = finding_add(findings, "limits", !why_not, buffer_text(&detail));
    if (limiter->would_use_sudo) {
        finding->state = "sudo";
        string_list_add(&finding->fix, "For those limits exec calls sudo. A login session under "
                                       "systemd, or the daemon, would spare that.");
    }
    (void)limiter_close(limiter);
}
