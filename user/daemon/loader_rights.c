#include "daemon/loader_rights.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"

/* The streams stay as O_PATH, since rules protect the file behind `log: /dev/stdout`. */
static bool keep_only(int socket)
{
    if (dup2(socket, LOADER_SOCKET) < 0)
        return false;
    for (int fd = 0; fd < LOADER_SOCKET; fd++) {
        AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
        if (dup2(open(path, O_PATH), fd) < 0)
            close(fd);
    }
    return close_range(LOADER_SOCKET + 1, ~0U, 0) == 0;
}

/* The memory is counted on top of what fork(2) copied. */
static bool limit_time_and_memory(void)
{
    AUTO_BUFFER struct buffer pages = {0};
    if (file_read_at(AT_FDCWD, "/proc/self/statm", 256, &pages) < 0)
        return false;
    struct rlimit limit;
    rlim_t bytes = strtoul(buffer_text(&pages), NULL, 10) * (rlim_t)getpagesize() +
                   ((rlim_t)LOADER_MEBIBYTES << 20);
    if (getrlimit(RLIMIT_AS, &limit) < 0)
        return false;
    limit.rlim_cur = bytes < limit.rlim_cur ? bytes : limit.rlim_cur;
    sigset_t none;
    sigemptyset(&none);
    (void)signal(SIGALRM, SIG_DFL);
    (void)alarm(LOADER_SECONDS);
    return sigprocmask(SIG_SETMASK, &none, NULL) == 0 && setrlimit(RLIMIT_AS, &limit) == 0;
}

/*
 * CAP_DAC_READ_SEARCH reaches root's policy files and workspaces in private homes. Without
 * SECBIT_NO_SETUID_FIXUP, setresuid(2) would clear it and access(2) would ignore it.
 */
static bool become_reader(void)
{
    cap_t only = cap_from_text("cap_dac_read_search=ep");
    bool is_done = only && prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0 &&
                   setgroups(0, NULL) == 0 && setresgid(LOADER_ID, LOADER_ID, LOADER_ID) == 0 &&
                   setresuid(LOADER_ID, LOADER_ID, LOADER_ID) == 0 && cap_set_proc(only) == 0 &&
                   prctl(PR_SET_DUMPABLE, 0) == 0;
    cap_free(only);
    return is_done;
}

/*
 * Any other call kills the loader. If it only failed, a file would seem to be missing, and the
 * protections that depend on it would be left out. seccomp_load sets no_new_privs.
 */
static bool filter_calls(void)
{
    static const int plain[] = {
        SCMP_SYS(read),     SCMP_SYS(pread64),       SCMP_SYS(lseek),      SCMP_SYS(close),
        SCMP_SYS(stat),     SCMP_SYS(lstat),         SCMP_SYS(fstat),      SCMP_SYS(newfstatat),
        SCMP_SYS(statx),    SCMP_SYS(access),        SCMP_SYS(faccessat),  SCMP_SYS(faccessat2),
        SCMP_SYS(readlink), SCMP_SYS(readlinkat),    SCMP_SYS(getdents64), SCMP_SYS(getcwd),
        SCMP_SYS(brk),      SCMP_SYS(munmap),        SCMP_SYS(mremap),     SCMP_SYS(sysinfo),
        SCMP_SYS(futex),    SCMP_SYS(getrandom),     SCMP_SYS(getuid),     SCMP_SYS(geteuid),
        SCMP_SYS(getpid),   SCMP_SYS(clock_gettime), SCMP_SYS(exit_group),
    };
    const scmp_datum_t changes = O_ACCMODE | O_CREAT | O_TRUNC;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    int failed = !filter;
    for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
        failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain[i], 0);
    failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 1,
                               SCMP_A2(SCMP_CMP_MASKED_EQ, changes, 0));
    failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
                               SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
    failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(write), 1,
                               SCMP_A0(SCMP_CMP_EQ, LOADER_SOCKET, 0));
    /* getpwnam(3), for a ~USER in git's configuration, tries nscd before it reads /etc/passwd. */
    failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), SCMP_SYS(socket), 0);
    /* The filter is not released: free(3) might make a call, and the process is short-lived. */
    return !failed && seccomp_load(filter) == 0;
}

int loader_drop_rights(int socket, int root, struct error *error)
{
    if ((root >= 0 && fchdir(root) < 0) || !keep_only(socket) || !limit_time_and_memory() ||
        (root >= 0 && chroot(".") < 0) || !become_reader() || !filter_calls())
        return error_errno(error, "cannot drop the rights of the process that reads the policy");
    return 0;
}
