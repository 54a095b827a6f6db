/* Kernel interfaces that need no capability, and others so that the log names them. */
#include <linux/kd.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "init/processes/refusal.h"

static long refuse(struct caller *caller)
{
    return refusal_log(caller, caller->rule->data, caller->rule->error);
}

static long refuse_ioctl(struct caller *caller)
{
    AUTO_FREE char *target = xasprintf("ioctl %#x", (unsigned)caller_int(caller, 1));
    return refusal_log(caller, &(struct refusal){.target = target}, EPERM);
}

/* For a ring that was passed in. In audit mode, its io_uring_setup(2) is all that is logged. */
static long refuse_ring(struct caller *caller)
{
    return caller_mode(caller)->audit ? CALLER_CONTINUE : refuse(caller);
}

static const struct refusal io_uring = {.target = "io_uring", .is_probe = true};

#define REFUSE(name, code, text, ...)                                                              \
    CALL(name, refuse, .error = (code), .data = &(const struct refusal){.target = (text)},         \
         __VA_ARGS__)
/* By type and number alone, since the size that a request encodes varies. */
#define IOCTL(request)                                                                             \
    CALL(ioctl, refuse_ioctl, .error = EPERM, .tests = {ARG_MASKED(1, 0xffff, (request)&0xffff)})

static const struct call_rule rules[] = {
    /* A filter cannot see its flags, which are in memory. The C library falls back to clone(2). */
    CALL(clone3, NULL, .error = ENOSYS),
    /* The kernel allows one listener. If init's closed, a task's own could let its calls go on. */
    CALL(seccomp, NULL, .error = EBUSY,
         .tests = {ARG_IS(0, SECCOMP_SET_MODE_FILTER),
                   ARG_HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)}),
    REFUSE(clone, EPERM, "user namespace", .tests = {ARG_HAS(0, CLONE_NEWUSER)}),
    REFUSE(unshare, EPERM, "user namespace", .tests = {ARG_HAS(0, CLONE_NEWUSER)}),
    /* A task would have every capability in a user namespace that its user has made. */
    REFUSE(setns, EPERM, "user namespace"),
    REFUSE(mount, EPERM, "mount"),
    REFUSE(bpf, EPERM, "bpf"),
    REFUSE(perf_event_open, EACCES, "perf_event_open"),
    REFUSE(syslog, EPERM, "kernel log"),
    /* ENOKEY is what the kernel makes of the bpf engine's refusal. */
    REFUSE(add_key, ENOKEY, "keyring"),
    REFUSE(request_key, ENOKEY, "keyring"),
    REFUSE(keyctl, ENOKEY, "keyring"),
    /* No filter sees the operations on a ring. */
    CALL(io_uring_setup, refuse, .error = EPERM, .data = &io_uring),
    CALL(io_uring_enter, refuse_ring, .error = EPERM, .data = &io_uring),
    CALL(io_uring_register, refuse_ring, .error = EPERM, .data = &io_uring),

    /* These type into the terminal, now or at a later key press, or take it over. */
    IOCTL(TIOCSTI),
    IOCTL(TIOCLINUX),
    IOCTL(TIOCCONS),
    IOCTL(TIOCSETD),
    IOCTL(KDSKBENT),
    IOCTL(KDSKBSENT),
    IOCTL(KDSKBDIACR),
    IOCTL(KDSKBDIACRUC),
    IOCTL(KDSETKEYCODE),
    /* These make, copy and remove btrfs subvolumes, which Landlock does not check. */
    IOCTL(_IO(0x94, 1)),
    IOCTL(_IO(0x94, 14)),
    IOCTL(_IO(0x94, 15)),
    IOCTL(_IO(0x94, 23)),
    IOCTL(_IO(0x94, 24)),
    IOCTL(_IO(0x94, 63)),
    /* FS_IOC_REMOVE_ENCRYPTION_KEY locks the user's files. */
    IOCTL(_IO('f', 24)),
};

const struct call_table system_calls = {rules, ARRAY_SIZE(rules)};
