/*
 * Puts a sandbox, or the machine, under load.
 *
 *   files DIR N         make the files DIR/(n mod 100)/n
 *   connect N RATE      be refused N different destinations, RATE a second; print the rate reached
 *   create N RATE DIR   the same, with N different names in DIR
 *   hold N CMD...       keep N of CMD running; print the nanoseconds until each one's first line
 *   repeat N CMD...     run CMD N times
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <netinet/in.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/bench/timing.h"

enum {
    FOLDERS = 100,
    BURST = 100,
};

#define FIRST_ADDRESS 0xc6120000U /* 198.18.0.0/15 is set aside for benchmarks */

static void make_files(const char *folder, long count)
{
    char path[PATH_MAX];
    (void)mkdir(folder, 0755);
    for (long n = 0; n < count; n++) {
        snprintf(path, sizeof(path), "%s/%ld", folder, n % FOLDERS);
        if (n < FOLDERS)
            (void)mkdir(path, 0755);
        snprintf(path, sizeof(path), "%s/%ld/%ld", folder, n % FOLDERS, n);
        close((int)must(open(path, O_WRONLY | O_CREAT, 0644), path));
    }
}

/* Connecting a UDP socket sends nothing. */
static int try_connect(int fd, long n)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(9),
                                  .sin_addr.s_addr = htonl(FIRST_ADDRESS + (uint32_t)n)};
    return connect(fd, (void *)&address, sizeof(address));
}

static int try_create(int folder, long n)
{
    /* printf would be a tenth of the refusal. */
    char name[7] = "";
    for (size_t i = 0; i < sizeof(name) - 1; i++, n /= 16)
        name[i] = (char)('a' + n % 16);
    return mknodat(folder, name, S_IFREG | 0644, 0);
}

static void be_refused(int (*attempt)(int, long), int fd, long count, long rate)
{
    uint64_t start = now();
    for (long n = 0; n < count; n++) {
        if (n % BURST == 0) {
            uint64_t due = start + (uint64_t)n * SECOND / (uint64_t)rate;
            struct timespec time = {(time_t)(due / SECOND), (long)(due % SECOND)};
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
        }
        if (attempt(fd, n) == 0 || (errno != EACCES && errno != EPERM))
            errx(1, "attempt %ld was not refused", n);
    }
    printf("%" PRIu64 "\n", (uint64_t)count * SECOND / (now() - start));
}

static void start(char **command, const posix_spawn_file_actions_t *actions)
{
    pid_t child;
    if ((errno = posix_spawn(&child, command[0], actions, NULL, command, environ)))
        err(1, "%s", command[0]);
}

static void reap(void)
{
    int status;
    must(wait(&status), "wait");
    if (status)
        errx(1, "a command failed");
}

/* The commands share a stdin, whose end lets them all go. */
static void hold(long count, char **command)
{
    int input[2];
    must(pipe2(input, O_CLOEXEC), "pipe");
    for (long n = 0; n < count; n++) {
        int output[2];
        char line[64];
        posix_spawn_file_actions_t actions;
        must(pipe2(output, O_CLOEXEC), "pipe");
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
        uint64_t started = now();
        start(command, &actions);
        close(output[1]);
        if (read(output[0], line, sizeof(line)) <= 0)
            errx(1, "command %ld did not start", n);
        printf("%" PRIu64 "\n", now() - started);
        close(output[0]);
        posix_spawn_file_actions_destroy(&actions);
        usleep(20000);
    }
    close(input[1]);
    while (count--)
        reap();
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(2, "too few arguments");
    const char *job = argv[1];
    long count = strtol(argv[2], NULL, 10);
    long second = strtol(argv[3], NULL, 10);
    /* With fixed addresses QEMU reuses its translations, which halves the cost of each command. */
    (void)personality(ADDR_NO_RANDOMIZE);
    if (!strcmp(job, "files")) {
        make_files(argv[2], second);
    } else if (!strcmp(job, "connect") && second > 0) {
        be_refused(try_connect, (int)must(socket(AF_INET, SOCK_DGRAM, 0), "socket"), count, second);
    } else if (!strcmp(job, "create") && second > 0 && argc > 4) {
        be_refused(try_create, (int)must(open(argv[4], O_PATH), argv[4]), count, second);
    } else if (!strcmp(job, "hold")) {
        hold(count, &argv[3]);
    } else if (!strcmp(job, "repeat")) {
        for (; count > 0; count--) {
            start(&argv[3], NULL);
            reap();
        }
    } else {
        errx(2, "%s is not a whole job", job);
    }
    return 0;
}
