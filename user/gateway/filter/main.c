/*
 * The build runs this to print the gateway's seccomp filter as C, which saves each start a
 * millisecond.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cleanup.h"

enum {
    SOCKET_TYPE_MASK = 0xf,
};

/* Calls that are allowed with any arguments. One that this architecture lacks is skipped. */
static const char *const plain_calls[] = {
    "read",
    "write",
    "readv",
    "writev",
    "recvfrom",
    "sendto",
    "splice",
    "pipe2",
    "close",
    "dup",
    "accept4",
    "connect",
    "shutdown",
    "getsockname",
    "getsockopt",
    "setsockopt",
    "epoll_ctl",
    "epoll_wait",
    "epoll_pwait",
    "epoll_pwait2",
    "brk",
    "munmap",
    "mremap",
    "madvise",
    "futex",
    "getpid",
    "getrandom",
    "clock_gettime",
    "gettimeofday",
    "time",
    "rt_sigprocmask",
    "rt_sigreturn",
    "restart_syscall",
    "exit",
    "exit_group",
};

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "cannot build the gateway's seccomp program: error %d\n", -result);
        exit(EXIT_FAILURE);
    }
}

static void allow_sockets(scmp_filter_ctx filter, unsigned family)
{
    static const unsigned kinds[][2] = {
        {SOCK_STREAM, 0}, {SOCK_STREAM, IPPROTO_TCP}, {SOCK_DGRAM, 0}, {SOCK_DGRAM, IPPROTO_UDP}};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        check(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 3,
                               SCMP_A0(SCMP_CMP_EQ, family, 0),
                               SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_MASK, kinds[i][0]),
                               SCMP_A2(SCMP_CMP_EQ, kinds[i][1], 0)));
}

static void allow_calls(scmp_filter_ctx filter)
{
    static const unsigned commands[] = {F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_SETPIPE_SZ};
    for (size_t i = 0; i < ARRAY_SIZE(plain_calls); i++) {
        int call = seccomp_syscall_resolve_name(plain_calls[i]);
        if (call >= 0)
            check(seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0));
    }
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        check(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
                               SCMP_A1(SCMP_CMP_EQ, commands[i], 0)));
    check(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
                           SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)));
    allow_sockets(filter, AF_INET);
    allow_sockets(filter, AF_INET6);
}

int main(void)
{
    /* Other calls fail and do not kill, because libraries try to open optional files. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    FILE *program = tmpfile();
    check(filter && program ? 0 : -ENOMEM);
    allow_calls(filter);
    check(seccomp_export_bpf(filter, fileno(program)));
    rewind(program);
    for (struct sock_filter step; fread(&step, sizeof(step), 1, program) == 1;)
        printf("{%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
