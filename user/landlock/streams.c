#include "landlock/streams.h"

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

int streams_check(struct error *error)
{
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        const char *kind = unconfinable_kind(fd);
        if (kind)
            return error_set(error, EINVAL,
                             "descriptor %d is %s, which the landlock engine cannot confine; "
                             "redirect it from /dev/null",
                             fd, kind);
    }
    return 0;
}

bool streams_hold_network_socket(void)
{
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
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
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        struct stat status;
        if (fstat(fd, &status) < 0 || (status.st_mode & S_IFMT) != type)
            continue;
        int flags = fcntl(fd, F_GETFL);
        if (type == S_IFREG ? (flags & O_ACCMODE) != O_RDONLY : major(status.st_rdev) != MEM_MAJOR)
            continue;
        AUTO_CLOSE int again = open_again(fd, &status, flags);
        if (again < 0)
            continue;
        if (type == S_IFREG)
            sandbox->original_streams[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STREAM_COUNT);
        (void)dup2(again, fd);
    }
}

void streams_pass_back_offsets(const struct landlock *sandbox)
{
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (sandbox->original_streams[fd] >= 0)
            (void)lseek(sandbox->original_streams[fd], lseek(fd, 0, SEEK_CUR), SEEK_SET);
}
