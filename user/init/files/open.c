/* open(2) and its kin. The broker opens the object that it judged, and hands the task that. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "engine/landlock/abi.h"
#include "init/blocking_call.h"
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
    bool is_written_file;
    char path[PATH_MAX];
};

/* Read-locked from handing a file over until closing our own descriptor for it. */
static pthread_rwlock_t closing = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void open_await_closes(void)
{
    pthread_rwlock_wrlock(&closing);
    pthread_rwlock_unlock(&closing);
}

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
    opening->is_written_file = writes && S_ISREG(type);
    if (S_ISCHR(type))
        return terminals_open(opening->caller, file, flags);
    if (S_ISFIFO(type) && file->path && !(flags & O_NONBLOCK))
        return open_fifo(opening, file);
    int fd = descriptor_reopen(opening->caller->sandbox, file->object, flags);
    return fd == -EACCES ? held_copy_lent(&file->status, (flags & O_ACCMODE) != O_WRONLY, writes)
                         : fd;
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
        check_note_opened(opening->caller, place);
    opening->is_written_file = true;
    return fd;
}

static int open_or_make(struct opening *opening)
{
    AUTO_LOOKUP struct lookup place = LOOKUP_INIT;
    int result = look_up(opening, LOOKUP_PARENT, &place);
    if (result < 0)
        return result;
    if (place.name && text_ends_with(place.name, "/") && !lookup_ends_in_dots(&place))
        return -EISDIR;
    if (place.object >= 0)
        return opening->flags & O_EXCL ? -EEXIST : open_existing(opening, &place);
    if (opening->flags & O_EXCL && git_config_is_lock(opening->caller, &place))
        return git_config_lock(&place);
    /* With O_EXCL, what has taken the name since the look-up is not opened unjudged. */
    result = make(opening, &place, opening->flags | O_EXCL);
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

static int open_file(struct opening *opening)
{
    int result = NAME_APPEARED;
    if (opening->flags & O_CREAT) {
        while (result == NAME_APPEARED)
            result = open_or_make(opening);
        return result;
    }
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    if ((result = look_up(opening, 0, &file)) < 0)
        return result;
    return opening->flags & UNNAMED ? open_unnamed(opening, &file) : open_existing(opening, &file);
}

static long open_for_task(struct opening *opening)
{
    int fd = open_file(opening);
    if (fd < 0)
        return fd;
    /* execve(2) gives ETXTBSY while anyone has the file open for writing. */
    if (opening->is_written_file)
        pthread_rwlock_rdlock(&closing);
    long result = caller_answer_with_fd(opening->caller, fd, opening->flags & O_CLOEXEC);
    if (opening->is_written_file)
        pthread_rwlock_unlock(&closing);
    return result;
}

/*
 * The kernel hands over no O_PATH descriptor. The task's own call is safe where Landlock judges
 * reads and stops every change. Elsewhere it gets one for reading, or falls back to openat(2).
 */
static long open_path(struct opening *opening)
{
    const struct landlock_mode *mode = caller_mode(opening->caller);
    if (mode->audit || (!mode->brokers_reads && mode->abi >= ABI_TRUNCATE))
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
    return fd < 0 ? -ENOSYS
                  : caller_answer_with_fd(opening->caller, fd, opening->flags & O_CLOEXEC);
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
