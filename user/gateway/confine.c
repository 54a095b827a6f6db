#include "gateway/confine.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "gateway/channel.h"

static struct sock_filter allowed_calls[] = {
#include "gateway_filter.inc"
};

void confine_memory(void)
{
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0)
        channel_fail("cannot protect its memory: %s", strerror(errno));
}

/* A compromised gateway must not be able to read the user's terminal. */
static int drop_standard_streams(void)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            return -1;
    return null > STDERR_FILENO ? close(null) : 0;
}

void confine_system_calls(void)
{
    struct sock_fprog program = {.len = ARRAY_SIZE(allowed_calls), .filter = allowed_calls};
    if (drop_standard_streams() < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
        channel_fail("cannot confine itself: %s", strerror(errno));
}
