#include "cli/kept_fds.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"

/* Gives -1 unless the text starts with a number that a descriptor can have. */
static int read_number(const char *text, char **end)
{
    unsigned long number = strtoul(text, end, 10);
    return isdigit((unsigned char)*text) && number <= INT_MAX ? (int)number : -1;
}

static bool is_pipe(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

static bool is_open_as(int fd, const struct stat *file)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* A log that goes to the command's own output is already the command's to write. */
static bool is_private_log(int fd, const char *log_path)
{
    struct stat log;
    return log_path && stat(log_path, &log) == 0 && !S_ISCHR(log.st_mode) && is_open_as(fd, &log) &&
           !is_open_as(STDOUT_FILENO, &log) && !is_open_as(STDERR_FILENO, &log);
}

static int add(struct inherited_fds *fds, int fd, struct error *error)
{
    for (size_t i = 0; i < fds->count; i++)
        if (fds->items[i] == fd)
            return 0;
    if (fds->count == MAX_INHERITED_FDS)
        return error_set(error, EMFILE, "a command can be handed at most %d descriptors",
                         MAX_KEPT_FDS);
    fds->items[fds->count++] = fd;
    return 0;
}

static int add_number(struct inherited_fds *fds, const char *text, const char *log_path,
                      struct error *error)
{
    char *end;
    int fd = read_number(text, &end);
    if (fd < 0 || *end)
        return error_set(error, EINVAL, "--keep-fd %s: write one number, as in --keep-fd 3", text);
    if (fcntl(fd, F_GETFD) < 0)
        return error_set(error, EBADF,
                         "--keep-fd %d: that descriptor is not open; open it, as with %d<FILE, and "
                         "do not put sudo before bpfsbx, since sudo closes it",
                         fd, fd);
    if (fd >= STDIO_COUNT && is_private_log(fd, log_path))
        return error_set(error, EPERM,
                         "--keep-fd %d: that is the log, which the command may not write", fd);
    return add(fds, fd, error);
}

static int add_named_pipes(struct inherited_fds *fds, const char *argument, const char *log_path,
                           struct error *error)
{
    /* What shells put in place of <(...) and >(...). */
    static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
        for (char *at = strstr(argument, directories[i]); at; at = strstr(at, directories[i])) {
            int fd = read_number(at + strlen(directories[i]), &at);
            if (is_pipe(fd) && !is_private_log(fd, log_path) && add(fds, fd, error) < 0)
                return -EMFILE;
        }
    }
    return 0;
}

int kept_fds_choose(const string_list *numbers, char *const *command, const char *log_path,
                    struct inherited_fds *out, struct error *error)
{
    *out = (struct inherited_fds){{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, STDIO_COUNT};
    int result = 0;
    for (size_t i = 0; result == 0 && i < numbers->count; i++)
        result = add_number(out, numbers->items[i], log_path, error);
    for (; result == 0 && *command; command++)
        result = add_named_pipes(out, *command, log_path, error);
    return result;
}

void kept_fds_share_pipes(const struct inherited_fds *fds, uid_t user)
{
    for (size_t i = STDIO_COUNT; i < fds->count; i++)
        if (is_pipe(fds->items[i]))
            (void)!fchown(fds->items[i], user, (gid_t)-1);
}

void kept_fds_release(struct inherited_fds *fds)
{
    /* Files stay open, since a reload names them to the kernel again. */
    size_t count = STDIO_COUNT;
    for (size_t i = STDIO_COUNT; i < fds->count; i++) {
        int fd = fds->items[i];
        if (is_pipe(fd) || isfdtype(fd, S_IFSOCK) == 1)
            close(fd);
        else
            fds->items[count++] = fd;
    }
    fds->count = count;
}
