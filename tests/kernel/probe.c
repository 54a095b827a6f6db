/*
 * Makes any system call that a test asks for. A line holds the call's number and six arguments in
 * hexadecimal, then bytes to put at ARENA. The answer is the result and those bytes afterwards.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_fork
#define SYS_fork SYS_clone
#endif

/* Above the first gigabyte, where the kernel puts the heap at random. */
#define ARENA ((unsigned char *)0x60000000)

enum {
    ARENA_SIZE = 1 << 16
};

static size_t read_bytes(const char *text)
{
    size_t length = 0;
    for (text += strspn(text, " "); length < ARENA_SIZE && text[0] && text[1]; text += 2)
        ARENA[length++] = (unsigned char)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
    return length;
}

int main(void)
{
    if (mmap(ARENA, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED)
        return 1;
    (void)signal(SIGPIPE, SIG_IGN);
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        long words[7];
        char *rest = line;
        for (size_t i = 0; i < 7; i++)
            words[i] = (long)strtoul(rest, &rest, 16);
        size_t length = read_bytes(rest);
        long result = syscall(words[0], words[1], words[2], words[3], words[4], words[5], words[6]);
        if (result == 0 && (words[0] == SYS_clone3 || words[0] == SYS_fork))
            _exit(0);
        printf("%ld ", result < 0 ? -errno : result);
        for (size_t i = 0; i < length; i++)
            printf("%02x", ARENA[i]);
        putchar('\n');
        (void)fflush(stdout);
    }
    free(line);
    return 0;
}
