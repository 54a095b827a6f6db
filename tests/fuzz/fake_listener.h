/*
 * For fuzz_broker.c alone. It stands in for the seccomp listener, and has the kernel refuse every
 * change and every message that a handler attempts.
 */
#pragma once

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

enum {
    FAKE_LISTENER = -2,
    /* What Landlock does not cover, by the numbers that all architectures share. */
    FCHMODAT2 = 452,
    SETXATTRAT = 463,
    REMOVEXATTRAT = 466,
    FILE_SETATTR = 469,
};

/* The caller always still waits, and takes any descriptor. No other request is passed on. */
int ioctl(int fd, unsigned long request, ...)
{
    (void)request;
    errno = ENOTTY;
    return fd == FAKE_LISTENER ? 0 : -1;
}

static void forbid_writes_outside(const char *folder)
{
    __u64 reads =
        LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
    __u64 changes = ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1) & ~reads;
    AUTO_CLOSE int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, &changes, sizeof(changes), 0);
    AUTO_CLOSE int fd = open(folder, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = {.allowed_access = changes, .parent_fd = fd};
    assert(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0);
    assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    assert(syscall(SYS_landlock_restrict_self, ruleset, 0) == 0);
}

/* libFuzzer keeps its corpus and its crashes in `folder`. */
static void forbid_effects(const char *folder)
{
    static const char *const names[] = {
        "chmod",     "fchmod",      "fchmodat",     "chown",        "fchown",   "lchown",
        "fchownat",  "utimensat",   "truncate",     "ftruncate",    "setxattr", "lsetxattr",
        "fsetxattr", "removexattr", "lremovexattr", "fremovexattr", "bind",     "listen",
        "connect",   "sendto",      "sendmsg",      "sendmmsg",     "ioctl",    "inotify_add_watch",
    };
    static const int numbers[] = {FCHMODAT2, SETXATTRAT, REMOVEXATTRAT, FILE_SETATTR};
    forbid_writes_outside(folder);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EROFS),
                                seccomp_syscall_resolve_name(names[i]), 0) == 0);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        assert(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EROFS), numbers[i], 0) == 0);
    /* Landlock before ABI 3 lets an open for reading truncate. */
    assert(seccomp_rule_add(
               filter, SCMP_ACT_ERRNO(EROFS), SCMP_SYS(openat), 1,
               SCMP_A2(SCMP_CMP_MASKED_EQ, O_TRUNC | O_CLOEXEC, O_TRUNC | O_CLOEXEC)) == 0);
    assert(seccomp_load(filter) == 0);
    seccomp_release(filter);
}
