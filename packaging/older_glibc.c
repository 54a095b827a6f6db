/*
 * Functions that came with glibc 2.36. `make dist` links these in their place, so that the programs
 * run on 2.35. libevent calls the last two.
 */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
int fsopen(const char *type, unsigned flags)
{
    return (int)syscall(SYS_fsopen, type, flags);
}

int fsconfig(int fd, unsigned command, const char *key, const void *value, int number)
{
    return (int)syscall(SYS_fsconfig, fd, command, key, value, number);
}

int fsmount(int fd, unsigned flags, unsigned attributes)
{
    return (int)syscall(SYS_fsmount, fd, flags, attributes);
}

int open_tree(int directory, const char *path, unsigned flags)
{
    return (int)syscall(SYS_open_tree, directory, path, flags);
}

int move_mount(int from, const char *from_path, int to, const char *to_path, unsigned flags)
{
    return (int)syscall(SYS_move_mount, from, from_path, to, to_path, flags);
}

int mount_setattr(int directory, const char *path, unsigned flags, struct mount_attr *attributes,
                  size_t size)
{
    return (int)syscall(SYS_mount_setattr, directory, path, flags, attributes, size);
}

int pidfd_open(pid_t pid, unsigned flags)
{
    return (int)syscall(SYS_pidfd_open, pid, flags);
}

int pidfd_getfd(int pidfd, int fd, unsigned flags)
{
    return (int)syscall(SYS_pidfd_getfd, pidfd, fd, flags);
}

int pidfd_send_signal(int pidfd, int number, siginfo_t *details, unsigned flags)
{
    return (int)syscall(SYS_pidfd_send_signal, pidfd, number, details, flags);
}

void arc4random_buf(void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(getrandom((char *)buffer + done, size - done, 0));
        if (got <= 0)
            abort();
        done += (size_t)got;
    }
}

uint32_t arc4random(void)
{
    uint32_t number = 0;
    arc4random_buf(&number, sizeof(number));
    return number;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
