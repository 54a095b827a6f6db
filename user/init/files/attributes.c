/* Modes, owners, times, sizes and flags. Landlock has no right for most of these. */
#include <fcntl.h>
#include <linux/fs.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <utime.h>

#include "init/files/check.h"
#include "init/files/descriptor.h"
#include "init/files/git_config.h"
#include "init/files/handlers.h"

enum {
    MICROSECONDS = 1000000
};

/* For a call whose first arguments are a descriptor and a path. */
static int find(const struct caller *caller, uint64_t path, int flags, struct lookup *out)
{
    if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    return lookup_argument(caller, caller_int(caller, 0), path, lookup_flags_of(flags), out);
}

long handle_fchmodat2(struct caller *caller)
{
    mode_t mode = (mode_t)caller_argument(caller, 2) & ALLPERMS;
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    int result = find(caller, caller_argument(caller, 1), caller_int(caller, 3), &file);
    if (result < 0 || git_config_holds(&file))
        return result;
    if (S_ISLNK(file.status.st_mode))
        return -EOPNOTSUPP;
    bool is_same = (file.status.st_mode & ALLPERMS) == mode;
    result = check_attribute(caller, &file, is_same ? ATTRIBUTE_SAME_MODE : ATTRIBUTE_ANY);
    return result < 0 ? result : result_of(descriptor_chmod(caller->sandbox, file.object, mode));
}

long handle_fchownat(struct caller *caller)
{
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    int result = find(caller, caller_argument(caller, 1), caller_int(caller, 4), &file);
    if (result < 0 || (result = check_attribute(caller, &file, ATTRIBUTE_ANY)) < 0)
        return result;
    if (fchownat(file.object, "", (uid_t)caller_argument(caller, 2),
                 (gid_t)caller_argument(caller, 3), AT_EMPTY_PATH) == 0)
        return 0;
    /* The user namespace maps only the caller's ids. Outside it, another's would give EPERM. */
    return errno == EINVAL && caller_mode(caller)->has_namespaces ? -EPERM : -errno;
}

static long set_times(const struct caller *caller, const struct timespec times[2], int flags)
{
    if (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT)
        return 0;
    uint64_t path = caller_argument(caller, 1);
    if (!path && caller_int(caller, 0) != AT_FDCWD) {
        if (flags)
            return -EINVAL;
        path = LOOKUP_NO_PATH;
    }
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    int result = find(caller, path, flags, &file);
    bool is_now = times[0].tv_nsec == UTIME_NOW && times[1].tv_nsec == UTIME_NOW;
    if (result == 0)
        result = check_attribute(caller, &file, is_now ? ATTRIBUTE_TOUCH : ATTRIBUTE_ANY);
    return result < 0 ? result : result_of(utimensat(file.object, "", times, AT_EMPTY_PATH));
}

static const struct timespec now[2] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_NOW}};

long handle_utimensat(struct caller *caller)
{
    struct timespec times[2] = {now[0], now[1]};
    uint64_t address = caller_argument(caller, 2);
    int result = address ? caller_read(caller, address, times, sizeof(times)) : 0;
    return result < 0 ? result : set_times(caller, times, caller_int(caller, 3));
}

long handle_futimesat(struct caller *caller)
{
    struct timeval given[2];
    if (!caller_argument(caller, 2))
        return set_times(caller, now, 0);
    int result = caller_read(caller, caller_argument(caller, 2), given, sizeof(given));
    if (result < 0)
        return result;
    struct timespec times[2];
    for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
        if (given[i].tv_usec < 0 || given[i].tv_usec >= MICROSECONDS)
            return -EINVAL;
        TIMEVAL_TO_TIMESPEC(&given[i], &times[i]);
    }
    return set_times(caller, times, 0);
}

long handle_utime(struct caller *caller)
{
    struct utimbuf given;
    if (!caller_argument(caller, 2))
        return set_times(caller, now, 0);
    int result = caller_read(caller, caller_argument(caller, 2), &given, sizeof(given));
    if (result < 0)
        return result;
    return set_times(caller,
                     (struct timespec[]){{.tv_sec = given.actime}, {.tv_sec = given.modtime}}, 0);
}

/* The kernel would apply init's limit, and not the one that the task has set itself. */
static int check_size_limit(const struct caller *caller, off_t length)
{
    struct rlimit limit;
    if (prlimit(caller->thread, RLIMIT_FSIZE, NULL, &limit) < 0 || (rlim_t)length <= limit.rlim_cur)
        return 0;
    pid_t process = caller_process(caller);
    if (caller_is_waiting(caller))
        (void)tgkill(process, caller->thread, SIGXFSZ);
    return -EFBIG;
}

long handle_truncate(struct caller *caller)
{
    off_t length = (off_t)caller_argument(caller, 2);
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    int result = length < 0 ? -EINVAL : find(caller, caller_argument(caller, 1), 0, &file);
    if (result < 0)
        return result;
    if (!S_ISREG(file.status.st_mode))
        return S_ISDIR(file.status.st_mode) ? -EISDIR : -EINVAL;
    result = check_file(caller, OP_WRITE, &file);
    if (result == 0 && length > file.status.st_size)
        result = check_size_limit(caller, length);
    return result < 0 ? result : result_of(truncate(descriptor_link(file.object).text, length));
}

/* The ioctls of chattr(1), which work on a descriptor that is open only for reading. */
long handle_set_flags(struct caller *caller)
{
    unsigned long request = (uint32_t)caller_argument(caller, 1);
    struct fsxattr value = {0};
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    int result = find(caller, LOOKUP_NO_PATH, 0, &file);
    if (result == 0 && !S_ISREG(file.status.st_mode) && !S_ISDIR(file.status.st_mode))
        return -ENOTTY;
    if (result < 0 ||
        (result = caller_read(caller, caller_argument(caller, 2), &value,
                              request == FS_IOC_FSSETXATTR ? sizeof(value) : sizeof(int))) < 0 ||
        (result = check_attribute(caller, &file, ATTRIBUTE_ANY)) < 0)
        return result;
    AUTO_CLOSE int fd = descriptor_reopen(caller->sandbox, file.object, O_RDONLY);
    return fd < 0 ? fd : result_of(ioctl(fd, request, &value));
}

/* Such as fs-verity and encryption policies. Their arguments hold pointers, so none is served. */
long handle_other_attribute(struct caller *caller)
{
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    int result = find(caller, LOOKUP_NO_PATH, 0, &file);
    if (result < 0 || (result = check_attribute(caller, &file, ATTRIBUTE_FORBIDDEN)) < 0)
        return result;
    return caller_mode(caller)->audit ? CALLER_CONTINUE : -ENOTTY;
}
