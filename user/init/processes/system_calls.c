#include <fcntl.h>
#include <linux/ioprio.h>
#include <linux/kd.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "init/filter.h"

#define IS(argument, wanted) MASKED(argument, UINT32_MAX, wanted)
#define MASKED(argument, bits, wanted)                                                             \
    {                                                                                              \
        .word = 2 * (argument), .mask = (bits), .value = (wanted)                                  \
    }
#define HAS(half, bits)                                                                            \
    {                                                                                              \
        .word = (half), .mask = (bits), .differs = true                                            \
    }
#define LOW(argument) (2 * (argument))
#define HIGH(argument) (2 * (argument) + 1)

#define REFUSE(call, code, name, ...)                                                              \
    {                                                                                              \
        .number = SYS_##call, .error = (code), .target = (name), __VA_ARGS__                       \
    }
#define ACT(call, what, ...)                                                                       \
    {                                                                                              \
        .number = SYS_##call, .action = (what), __VA_ARGS__                                        \
    }
#define MEDIATE(call, ...) ACT(call, CALL_USE_SOCKET, .condition = WHEN_MEDIATING, __VA_ARGS__)
/* By type and number alone: the size that a request encodes varies. */
#define IOCTL(request) REFUSE(ioctl, EPERM, NULL, .tests = {MASKED(1, 0xffff, (request)&0xffff)})
#define CORE_LIMIT(call, ...)                                                                      \
    REFUSE(call, EINVAL, "core dump limit", .condition = WHEN_DUMPS_ARE_HELD, .is_probe = true,    \
           .tests = {__VA_ARGS__})
/* AF_INET and AF_INET6 differ in this one bit, and no other family passes the test. */
#define INET(type, protocol)                                                                       \
    ACT(socket, CALL_MAKE_SOCKET,                                                                  \
        .tests = {MASKED(0, ~8U, AF_INET), MASKED(1, 0xf, type), IS(2, protocol)})
_Static_assert((AF_INET | 8) == AF_INET6, "one test covers both families");

const struct call_rule filter_rules[] = {
    /* Its flags are in memory, where a filter cannot see CLONE_INTO_CGROUP. */
    ACT(clone3, CALL_ABSENT),
    REFUSE(clone, EPERM, "user namespace", .tests = {HAS(LOW(0), CLONE_NEWUSER)}),
    ACT(clone, CALL_SHARE_DESCRIPTORS, .condition = WHEN_MEDIATING,
        .tests = {MASKED(0, CLONE_FILES | CLONE_THREAD, CLONE_FILES)}),
    REFUSE(unshare, EPERM, "user namespace", .tests = {HAS(LOW(0), CLONE_NEWUSER)}),
    REFUSE(setns, EPERM, "user namespace"),
    REFUSE(mount, EPERM, "mount"),
    REFUSE(fsopen, EPERM, "mount"),
    REFUSE(bpf, EPERM, "bpf"),
    REFUSE(perf_event_open, EACCES, "perf_event_open"),
    REFUSE(syslog, EPERM, "kernel log"),
    REFUSE(io_uring_setup, EPERM, "io_uring", .is_probe = true),
    REFUSE(io_uring_enter, EPERM, "io_uring", .is_probe = true),
    REFUSE(io_uring_register, EPERM, "io_uring", .is_probe = true),
    REFUSE(add_key, EACCES, "keyring"),
    REFUSE(request_key, EACCES, "keyring"),
    REFUSE(keyctl, EACCES, "keyring"),

    /* Only a limit of exactly 1 keeps a core dump from a handler outside the sandbox. */
    CORE_LIMIT(setrlimit, IS(0, RLIMIT_CORE)),
    CORE_LIMIT(prlimit64, IS(1, RLIMIT_CORE), HAS(LOW(2), UINT32_MAX)),
    CORE_LIMIT(prlimit64, IS(1, RLIMIT_CORE), HAS(HIGH(2), UINT32_MAX)),

    /* The process group that the command starts in has members outside the pid namespace. */
    REFUSE(setpriority, EPERM, "process group", .tests = {IS(0, PRIO_PGRP), IS(1, 0)}),
    REFUSE(ioprio_set, EPERM, "process group", .tests = {IS(0, IOPRIO_WHO_PGRP), IS(1, 0)}),
    ACT(kill, CALL_SIGNAL_GROUP, .condition = WHEN_UNSCOPED, .tests = {IS(0, 0)}),
    REFUSE(fcntl, EPERM, "F_SETSIG", .condition = WHEN_UNSCOPED,
           .tests = {IS(1, F_SETSIG), MASKED(2, ~0x1fU, 0), HAS(LOW(2), 0x1f)}),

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
    /* A btrfs snapshot shows what masks cover, and these others remove subvolumes. */
    IOCTL(_IO(0x94, 1)),
    IOCTL(_IO(0x94, 15)),
    IOCTL(_IO(0x94, 23)),
    IOCTL(_IO(0x94, 63)),
    /* FS_IOC_REMOVE_ENCRYPTION_KEY locks the user's files. */
    IOCTL(_IO('f', 24)),

    ACT(socket, CALL_ALLOW, .tests = {IS(0, AF_UNIX)}),
    ACT(socket, CALL_ALLOW, .tests = {IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)}),
    INET(SOCK_STREAM, 0),
    INET(SOCK_STREAM, IPPROTO_TCP),
    INET(SOCK_DGRAM, 0),
    INET(SOCK_DGRAM, IPPROTO_UDP),
    /* Whoever tries multipath TCP falls back to plain TCP. */
    REFUSE(socket, EACCES, NULL, .is_probe = true, .tests = {IS(2, IPPROTO_MPTCP)}),
    REFUSE(socket, EACCES, NULL),
    ACT(socketpair, CALL_ALLOW, .tests = {IS(0, AF_UNIX)}),
    REFUSE(socketpair, EACCES, NULL),

    MEDIATE(connect),
    MEDIATE(bind),
    MEDIATE(listen),
    MEDIATE(sendmsg),
    MEDIATE(sendmmsg),
    MEDIATE(sendto, .tests = {HAS(LOW(4), UINT32_MAX)}),
    MEDIATE(sendto, .tests = {HAS(HIGH(4), UINT32_MAX)}),
};

const size_t filter_rule_count = ARRAY_SIZE(filter_rules);
