/* open(2) and its kin. The broker opens the object that it judged, and hands the task that. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "init/blocking_call.h"
#include "init/broker.h"
#include "init/files/check.h"
#include "init/files/descriptor.h"
#include "init/files/git_config.h"
#include "init/files/handlers.h"
#include "init/files/held.h"
#include "init/files/own.h"
#include "init/files/terminals.h"

#define UNNAMED (O_TMPFILE & ~O_DIRECTORY)

enum {
    MAX_HOW_BYTES = 4096,
    NAME_APPEARED = INT_MIN,
};

struct opening {
    struct caller *caller;
    int directory;
    int flags;
    mode_t mode;
    uint64_t resolve;
    bool is_directory;
    bool must_truncate; /* O_TRUNC waits until the task has its descriptor */
    bool has_made;      /* O_CREAT has made the file */
    char path[PATH_MAX];
};

static int look_up(const struct opening *opening, unsigned flags, struct lookup *out)
{
    bool is_exclusive = (opening->flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
    if (!(opening->flags & O_NOFOLLOW) && !is_exclusive)
        flags |= LOOKUP_FOLLOW;
    return lookup_bounded(opening->caller, opening->directory, opening->path, flags,
                          opening->resolve, out);
}

static int open_fifo(const struct opening *opening, const struct lookup *fifo)
{
    AUTO(blocking_call_end)
    struct blocking_call wait = blocking_call_begin(opening->caller, 0, 0);
    int fd;
    do
        fd = descriptor_reopen(opening->caller->sandbox, fifo->object, opening->flags);
    while (fd == -EINTR && (fd = blocking_call_check(&wait)) == 0);
    return fd;
}

static int open_existing(struct opening *opening, const struct lookup *file)
{
    int flags = opening->flags;
    mode_t type = file->status.st_mode;
    /* O_RDONLY truncates too, and access mode 3 needs both rights. */
    bool writes = flags & (O_ACCMODE | O_TRUNC);
    if (flags & O_DIRECTORY && !S_ISDIR(type))
        return -ENOTDIR;
    if (S_ISLNK(type))
        return -ELOOP;
    if (S_ISDIR(type) && (writes || flags & O_CREAT))
        return -EISDIR;
    int result = check_open(opening->caller, file, (flags & O_ACCMODE) != O_WRONLY, writes);
    if (result < 0)
        return result;
    opening->is_directory = S_ISDIR(type);
    opening->must_truncate = flags & O_TRUNC && S_ISREG(type) && file->status.st_size > 0 &&
                             ((flags & O_ACCMODE) == O_WRONLY || (flags & O_ACCMODE) == O_RDWR);
    if (opening->must_truncate)
        flags &= ~O_TRUNC;
    if (S_ISCHR(type))
        return terminals_open(opening->caller, file, flags);
    if (S_ISFIFO(type) && file->path && !(flags & O_NONBLOCK))
        return open_fifo(opening, file);
    int fd = descriptor_reopen(opening->caller->sandbox, file->object, flags);
    if (fd != -EACCES)
        return fd;
    /* The copy shares its offset, so truncating would leave a hole before the next write. */
    opening->must_truncate = false;
    return held_copy_lent(&file->status, (flags & O_ACCMODE) != O_WRONLY, writes);
}

static int make(struct opening *opening, const struct lookup *place, int flags)
{
    int result = check_create(opening->caller, place, S_IFREG);
    if (result < 0)
        return result;
    caller_adopt_umask(opening->caller);
    AUTO(own_end) bool is_locked = own_begin(place, NULL);
    int fd = openat(place->parent, place->name, flags | O_CLOEXEC, opening->mode);
    if (fd < 0)
        return -errno;
    own_note_created(opening->caller, place, fd);
    if (flags & O_ACCMODE)
        check_note_change(opening->caller, OP_WRITE, place->path, NULL);
    return fd;
}

static int open_or_make(struct opening *opening, struct lookup *place)
{
    lookup_free(place);
    int result = look_up(opening, LOOKUP_PARENT, place);
    if (result < 0)
        return result;
    if (place->name && text_ends_with(place->name, "/") && !lookup_ends_in_dots(place))
        return -EISDIR;
    if (place->object >= 0)
        return opening->flags & O_EXCL ? -EEXIST : open_existing(opening, place);
    if (!place->name)
        return -ENOENT;
    /* With O_EXCL, what has taken the name since the look-up is not opened unjudged. */
    result = opening->flags & O_EXCL && git_config_is_lock(opening->caller, place)
                 ? git_config_lock(opening->caller, place)
                 : make(opening, place, opening->flags | O_EXCL);
    opening->has_made = result >= 0;
    /* A second try may wait on a FIFO. */
    broker_release_directory();
    return result == -EEXIST && !(opening->flags & O_EXCL) ? NAME_APPEARED : result;
}

/* The file is judged as a new entry of the directory, under a name like the kernel's for it. */
static int open_unnamed(struct opening *opening, struct lookup *directory)
{
    if (!S_ISDIR(directory->status.st_mode))
        return -ENOTDIR;
    AUTO_LOOKUP struct lookup place = {.parent = take_fd(&directory->object),
                                       .parent_status = directory->status,
                                       .name = xstrdup("."),
                                       .object = -1,
                                       .path = path_join(directory->path, "#unnamed"),
                                       .is_unreachable = directory->is_unreachable};
    return make(opening, &place, opening->flags);
}

/* With O_CREAT, `place` gets where it looked. */
static int open_file(struct opening *opening, struct lookup *place)
{
    int result = NAME_APPEARED;
    if (opening->flags & O_CREAT) {
        while (result == NAME_APPEARED)
            result = open_or_make(opening, place);
        return result;
    }
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    if ((result = look_up(opening, 0, &file)) < 0)
        return result;
    return opening->flags & UNNAMED ? open_unnamed(opening, &file) : open_existing(opening, &file);
}

/* The task's table was full. The kernel finds that out first, and so would have made nothing. */
static void unmake(struct lookup *place)
{
    if (lookup_last(place) < 0 || place->object < 0 || git_config_release(place))
        return;
    if (S_ISREG(place->status.st_mode) && !place->status.st_size &&
        unlinkat(place->parent, place->name, 0) == 0)
        own_note_removed(place);
}

static long return_truncated(const struct opening *opening, int fd)
{
    AUTO_CLOSE int ours = fd;
    int copy = fcntl(ours, F_DUPFD_CLOEXEC, 0);
    long number =
        copy < 0 ? -errno : caller_return_fd(opening->caller, copy, opening->flags & O_CLOEXEC);
    return number >= 0 && ftruncate(ours, 0) < 0 ? -errno : number;
}

static long open_for_task(struct opening *opening)
{
    AUTO_LOOKUP struct lookup place = LOOKUP_INIT;
    int fd = open_file(opening, &place);
    if (fd < 0)
        return fd;
    if (opening->must_truncate)
        return return_truncated(opening, fd);
    /* While init has a file open too, flock(2) outlives close(2), and execve(2) gives ETXTBSY. */
    long result = (opening->is_directory ? caller_answer_with_fd : caller_return_fd)(
        opening->caller, fd, opening->flags & O_CLOEXEC);
    if (result == -EMFILE && opening->has_made)
        unmake(&place);
    return result;
}

/*
 * The kernel hands over no O_PATH descriptor, and the task could change the flags if its own call
 * went on. So it gets a descriptor for reading, or falls back to openat(2).
 */
static long open_path(struct opening *opening)
{
    if (caller_mode(opening->caller)->audit)
        return CALLER_CONTINUE;
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    int result = look_up(opening, 0, &file);
    if (result < 0)
        return result;
    mode_t type = file.status.st_mode;
    if (opening->flags & O_DIRECTORY && !S_ISDIR(type))
        return -ENOTDIR;
    int fd = (S_ISDIR(type) || S_ISREG(type)) && check_is_readable(opening->caller, &file)
                 ? descriptor_reopen(opening->caller->sandbox, file.object, O_RDONLY)
                 : -1;
    return fd < 0 ? -ENOSYS : caller_return_fd(opening->caller, fd, opening->flags & O_CLOEXEC);
}

long handle_openat(struct caller *caller)
{
    struct opening opening = {.caller = caller,
                              .directory = caller_int(caller, 0),
                              .flags = caller_int(caller, 2),
                              .mode = (mode_t)caller_argument(caller, 3) & ALLPERMS};
    /* The kernel checks the flags before the path, and an empty path opens nothing. */
    if (opening.flags & (UNNAMED | O_DIRECTORY) && opening.flags & (UNNAMED | O_CREAT) &&
        openat(AT_FDCWD, "", opening.flags | O_CLOEXEC, 0) < 0 && errno != ENOENT)
        return -errno;
    int result = caller_read_text(caller, caller_argument(caller, 1), opening.path, PATH_MAX);
    return result < 0 ? result : open_for_task(&opening);
}

long handle_openat2(struct caller *caller)
{
    union {
        struct open_how how;
        char bytes[MAX_HOW_BYTES];
    } request;
    size_t size = caller_argument(caller, 3);
    if (size < sizeof(request.how) || size > sizeof(request))
        return size < sizeof(request.how) ? -EINVAL : -E2BIG;
    int result = caller_read(caller, caller_argument(caller, 2), &request, size);
    if (result < 0)
        return result;
    if (syscall(SYS_openat2, AT_FDCWD, "", &request, size) < 0 && errno != ENOENT)
        return -errno;
    /* A newer kernel's flag may mean something that the broker would not judge. */
    if (request.how.flags > INT_MAX)
        return -EINVAL;
    struct opening opening = {.caller = caller,
                              .directory = caller_int(caller, 0),
                              .flags = (int)request.how.flags,
                              .mode = (mode_t)request.how.mode,
                              .resolve = request.how.resolve & ~(uint64_t)RESOLVE_CACHED};
    if ((result = caller_read_text(caller, caller_argument(caller, 1), opening.path, PATH_MAX)) < 0)
        return result;
    return opening.flags & O_PATH ? open_path(&opening) : open_for_task(&opening);
}
