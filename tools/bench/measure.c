/*
 * Times one operation, and prints one sample a line in nanoseconds. Under `tools/vm --icount`
 * those are instructions. The words are steps, done in order:
 *
 *   landlock DIR    confine this process to DIR
 *   readable FILE   fail unless FILE opens
 *   refused FILE    fail unless opening FILE gives EACCES
 *   wait            print a line, then wait for the end of stdin
 *   open FILE       time open and close
 *   connect         time a TCP connection over loopback, from socket to close
 *   run N CMD...    time N runs of CMD, from start to exit
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/landlock.h>
#include <netinet/in.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tools/bench/timing.h"

enum {
    SAMPLES = 9,
    BATCH = 1000,
    REST_MICROSECONDS = 200000
};

static void time_batches(void (*operation)(const void *), const void *argument)
{
    operation(argument);
    /* Lets the launcher log the proof, and the kernel finish with the start. */
    usleep(REST_MICROSECONDS);
    for (int sample = 0; sample < SAMPLES; sample++) {
        uint64_t start = now();
        for (int i = 0; i < BATCH; i++)
            operation(argument);
        printf("%" PRIu64 "\n", (now() - start) / BATCH);
    }
}

static void open_once(const void *path)
{
    close((int)must(open(path, O_RDONLY), path));
}

struct listener {
    int fd;
    struct sockaddr_in address;
};

static void connect_once(const void *argument)
{
    const struct listener *listener = argument;
    /* Ends with a reset, so that no TIME_WAIT sockets pile up and slow the later samples. */
    const struct linger reset = {.l_onoff = 1};
    int fd = (int)must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)), "setsockopt");
    must(connect(fd, (const void *)&listener->address, sizeof(listener->address)), "connect");
    int accepted = (int)must(accept(listener->fd, NULL, NULL), "accept");
    close(fd);
    close(accepted);
}

static void time_connect(void)
{
    struct listener listener = {
        .fd = (int)must(socket(AF_INET, SOCK_STREAM, 0), "socket"),
        .address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)},
    };
    socklen_t length = sizeof(listener.address);
    must(bind(listener.fd, (void *)&listener.address, length), "bind");
    must(getsockname(listener.fd, (void *)&listener.address, &length), "getsockname");
    must(listen(listener.fd, 1), "listen");
    time_batches(connect_once, &listener);
    close(listener.fd);
}

static void time_runs(long count, char **command)
{
    while (count-- > 0) {
        /* What the kernel puts off after one run must not be charged to the next. */
        usleep(REST_MICROSECONDS);
        pid_t child;
        int status;
        uint64_t start = now();
        if ((errno = posix_spawn(&child, command[0], NULL, NULL, command, environ)))
            err(1, "%s", command[0]);
        must(waitpid(child, &status, 0), "waitpid");
        uint64_t elapsed = now() - start;
        if (status)
            errx(1, "%s failed", command[0]);
        printf("%" PRIu64 "\n", elapsed);
    }
}

/* Handles every file right that this kernel's Landlock has, as a sandbox built on it would. */
static void enter_landlock(const char *folder)
{
    long abi = must(syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION),
                    "Landlock");
    int right_count = abi >= 5 ? 16 : abi >= 3 ? 15 : abi == 2 ? 14 : 13;
    struct landlock_ruleset_attr handled = {.handled_access_fs = (1ULL << right_count) - 1};
    struct landlock_path_beneath_attr rule = {
        .allowed_access = handled.handled_access_fs,
        .parent_fd = (int)must(open(folder, O_PATH), folder),
    };
    long rules = must(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0), "rules");
    must(syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0), folder);
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
    must(syscall(SYS_landlock_restrict_self, rules, 0), "landlock_restrict_self");
}

static void expect_refused(const char *path)
{
    if (open(path, O_RDONLY) >= 0 || errno != EACCES)
        errx(1, "%s was not refused", path);
}

static void wait_for_stdin(void)
{
    puts("waiting");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        if (!strcmp(step, "connect")) {
            time_connect();
        } else if (!strcmp(step, "wait")) {
            wait_for_stdin();
        } else if (++i == argc) {
            errx(2, "%s needs an argument", step);
        } else if (!strcmp(step, "landlock")) {
            enter_landlock(argv[i]);
        } else if (!strcmp(step, "readable")) {
            open_once(argv[i]);
        } else if (!strcmp(step, "refused")) {
            expect_refused(argv[i]);
        } else if (!strcmp(step, "open")) {
            time_batches(open_once, argv[i]);
        } else if (!strcmp(step, "run") && i + 1 < argc) {
            time_runs(strtol(argv[i], NULL, 10), &argv[i + 1]);
            break;
        } else {
            errx(2, "%s is not a whole step", step);
        }
    }
    return 0;
}
