#include "engine/landlock/streams.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/tree.h"

/* Gives -1 for what is no socket. */
static int socket_option(int fd, int option)
{
    int value;
    socklen_t size = sizeof(value);
    return getsockopt(fd, SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

static const char *unconfinable_kind(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return NULL;
    if (S_ISDIR(status.st_mode))
        return "a directory";
    if (!S_ISSOCK(status.st_mode))
        return NULL;
    int family = socket_option(fd, SO_DOMAIN);
    if (family == AF_NETLINK || family == AF_PACKET || socket_option(fd, SO_TYPE) == SOCK_RAW)
        return "a netlink, packet or raw socket";
    return NULL;
}

int streams_check(const struct inherited_fds *fds, struct error *error)
{
    for (size_t i = 0; i < fds->count; i++) {
        int fd = fds->items[i];
        const char *kind = unconfinable_kind(fd);
        if (kind)
            return error_set(
                error, EINVAL,
                "descriptor %d is %s, which the landlock engine cannot confine; "
                "%s",
                fd, kind, fd < STDIO_COUNT ? "redirect it from /dev/null" : "drop its --keep-fd");
    }
    return 0;
}

bool streams_hold_network_socket(const struct inherited_fds *fds)
{
    for (size_t i = 0; i < fds->count; i++) {
        int fd = fds->items[i];
        int family = socket_option(fd, SO_DOMAIN);
        if (family >= 0 && family != AF_UNIX)
            return true;
    }
    return false;
}

static int open_again(int fd, const struct stat *original, int flags)
{
    char path[PATH_MAX] = "";
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof(path) - 1) <= 0)
        return -1;
    AUTO_CLOSE int again = tree_open(AT_FDCWD, path, (flags & O_ACCMODE) | O_NONBLOCK, 0);
    struct stat status;
    if (again < 0 || fstat(again, &status) < 0 || status.st_dev != original->st_dev ||
        status.st_ino != original->st_ino || fcntl(again, F_SETFL, flags) < 0 ||
        lseek(again, lseek(fd, 0, SEEK_CUR), SEEK_SET) < 0)
        return -1;
    return take_fd(&again);
}

void streams_reopen(struct landlock *sandbox, mode_t type)
{
    const struct inherited_fds *fds = &sandbox->options.fds;
    for (size_t i = 0; i < fds->count; i++) {
        int fd = fds->items[i];
        struct stat status;
        if (fstat(fd, &status) < 0 || (status.st_mode & S_IFMT) != type)
            continue;
        int flags = fcntl(fd, F_GETFL);
        if (type == S_IFREG ? (flags & O_ACCMODE) != O_RDONLY : major(status.st_rdev) != MEM_MAJOR)
            continue;
        AUTO_CLOSE int again = open_again(fd, &status, flags);
        if (again < 0)
            continue;
        int callers = type == S_IFREG ? fcntl(fd, F_DUPFD_CLOEXEC, STDIO_COUNT) : -1;
        (void)dup2(again, fd);
        if (callers >= 0)
            *VECTOR_PUSH(&sandbox->reopened_inputs) =
                (struct reopened_input){callers, take_fd(&again)};
    }
}

void streams_pass_back_offsets(const struct landlock *sandbox)
{
    VECTOR_FOR_EACH (input, &sandbox->reopened_inputs)
        (void)lseek(input->callers, lseek(input->commands, 0, SEEK_CUR), SEEK_SET);
}
