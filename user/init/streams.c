#include "init/streams.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/path.h"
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

int streams_check(const struct streams *streams, struct error *error)
{
    for (size_t i = 0; i < streams->count; i++) {
        int fd = streams->numbers[i];
        const char *kind = unconfinable_kind(streams->fds[i]);
        if (kind)
            return error_set(
                error, EINVAL,
                "descriptor %d is %s, which the landlock engine cannot confine; "
                "%s",
                fd, kind, fd < STDIO_COUNT ? "redirect it from /dev/null" : "drop its --keep-fd");
    }
    return 0;
}

bool streams_hold_network_socket(const struct streams *streams)
{
    for (size_t i = 0; i < streams->count; i++) {
        int family = socket_option(streams->fds[i], SO_DOMAIN);
        if (family >= 0 && family != AF_UNIX)
            return true;
    }
    return false;
}

static bool read_path(int fd, char path[PATH_MAX])
{
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

static int open_if_same(int directory, const char *path, const struct stat *original)
{
    AUTO_CLOSE int fd =
        *path ? tree_open(directory, path, O_PATH, 0) : fcntl(directory, F_DUPFD_CLOEXEC, 0);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == original->st_dev &&
                   status.st_ino == original->st_ino
               ? take_fd(&fd)
               : -1;
}

/* Finds the file on the read-only copy of the host's mounts, beneath whatever covers it. */
static int find_uncovered(const struct init *sandbox, const char *path, const struct stat *original)
{
    const covered_list *lists[] = {&sandbox->write_roots, &sandbox->host_others,
                                   &sandbox->host_temps};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        VECTOR_FOR_EACH (place, lists[i]) {
            const char *below = path_below(place->path, path);
            int fd = below ? open_if_same(place->fd, below, original) : -1;
            if (fd >= 0)
                return fd;
        }
    return open_if_same(AT_FDCWD, path, original);
}

static int open_again(const struct init *sandbox, int fd, const struct stat *original, int flags)
{
    char path[PATH_MAX];
    if (!read_path(fd, path))
        return -1;
    /* A device opens only on the mount that its grant has made. */
    AUTO_CLOSE int found = S_ISREG(original->st_mode) ? find_uncovered(sandbox, path, original)
                                                      : open_if_same(AT_FDCWD, path, original);
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", found);
    AUTO_CLOSE int again =
        found < 0 ? -1 : open(link, (flags & O_ACCMODE) | O_NONBLOCK | O_CLOEXEC);
    if (again < 0 || fcntl(again, F_SETFL, flags) < 0 ||
        lseek(again, lseek(fd, 0, SEEK_CUR), SEEK_SET) < 0)
        return -1;
    return take_fd(&again);
}

void streams_reopen(const struct init *sandbox, const struct streams *streams,
                    reopened_input_list *out)
{
    for (int *fd = streams->fds; fd < streams->fds + streams->count; fd++) {
        struct stat status;
        if (fstat(*fd, &status) < 0)
            continue;
        int flags = fcntl(*fd, F_GETFL);
        bool is_input = S_ISREG(status.st_mode) && (flags & O_ACCMODE) == O_RDONLY;
        if (!is_input && !(S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR))
            continue;
        int again = open_again(sandbox, *fd, &status, flags);
        if (again < 0)
            continue;
        if (is_input)
            *VECTOR_PUSH(out) =
                (struct reopened_input){take_fd(fd), fcntl(again, F_DUPFD_CLOEXEC, 0)};
        close_fd(fd);
        *fd = again;
    }
}

void streams_pass_back_offsets(reopened_input_list *inputs)
{
    VECTOR_FOR_EACH (input, inputs) {
        (void)lseek(input->callers, lseek(input->commands, 0, SEEK_CUR), SEEK_SET);
        close_fd(&input->callers);
        close_fd(&input->commands);
    }
    free(inputs->items);
    *inputs = (reopened_input_list){0};
}

int streams_find_terminal(const struct init *sandbox, const struct streams *streams)
{
    for (const int *fd = streams->fds; fd < streams->fds + STDIO_COUNT; fd++) {
        char path[PATH_MAX];
        struct stat status;
        if (isatty(*fd) && read_path(*fd, path) && path_covers("/dev/pts", path) &&
            fstat(*fd, &status) == 0)
            return find_uncovered(sandbox, path, &status);
    }
    return -1;
}

/* The copy cannot take a number that has been installed, since each of those is in use. */
static bool vacate(int *fd, int number)
{
    int copy = *fd == number ? fcntl(*fd, F_DUPFD_CLOEXEC, 0) : *fd;
    if (copy >= 0)
        *fd = copy;
    return copy >= 0;
}

int streams_install(const struct streams *streams, int *other)
{
    for (size_t i = 0; i < streams->count; i++) {
        int number = streams->numbers[i];
        for (size_t later = i; later < streams->count; later++)
            if (!vacate(&streams->fds[later], number))
                return -1;
        if (!vacate(other, number) || dup2(streams->fds[i], number) < 0)
            return -1;
    }
    return 0;
}
