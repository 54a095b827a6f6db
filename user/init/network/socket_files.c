#include "init/network/socket_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "init/files/check.h"
#include "init/files/descriptor.h"
#include "init/files/name_lock.h"
#include "init/files/own.h"

struct socket_file {
    int fd; /* held, so that no other file gets its inode number */
    dev_t device;
    ino_t inode;
};

/* Those that the sandbox has bound. Under the records' lock. */
static VECTOR(struct socket_file) own_files;

static void forget_removed_files(void)
{
    for (size_t i = own_files.count; i--;) {
        struct stat status;
        if (fstat(own_files.items[i].fd, &status) == 0 && status.st_nlink)
            continue;
        close_fd(&own_files.items[i].fd);
        own_files.items[i] = own_files.items[--own_files.count];
    }
}

static bool is_own(const struct stat *status)
{
    HOLD_RECORDS;
    VECTOR_FOR_EACH (file, &own_files)
        if (file->device == status->st_dev && file->inode == status->st_ino)
            return true;
    return false;
}

static void set_path(struct peer *peer, const char *path)
{
    peer->local.sun_family = AF_UNIX;
    memcpy(peer->local.sun_path, path, strlen(path));
    peer->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
}

int socket_file_check(const struct caller *caller, enum op op, struct peer *peer)
{
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    int result = lookup_path(caller, AT_FDCWD, peer->local.sun_path, LOOKUP_FOLLOW, &file);
    if (result < 0)
        return result;
    /* The kernel refuses what is no socket. */
    if (S_ISSOCK(file.status.st_mode) && !is_own(&file.status) &&
        (result = check_file(caller, op, &file)) < 0)
        return result;
    peer->file = take_fd(&file.object);
    set_path(peer, descriptor_link(peer->file).text);
    return 0;
}

/* An outsider's socket may have been moved onto the name since the bind, but it would be older. */
static bool is_born_since(int file, const struct timespec *start)
{
    struct statx status;
    if (statx(file, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0)
        return false;
    const struct statx_timestamp *born = &status.stx_btime;
    return !(status.stx_mask & STATX_BTIME) || born->tv_sec > start->tv_sec ||
           (born->tv_sec == start->tv_sec && born->tv_nsec >= start->tv_nsec);
}

static void claim(const struct caller *caller, const struct lookup *place,
                  const struct timespec *start)
{
    AUTO_CLOSE int file = openat(place->parent, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fstat(file, &status) < 0 || !S_ISSOCK(status.st_mode) || !is_born_since(file, start))
        return;
    own_note_created(caller, place, file);
    HOLD_RECORDS;
    if (own_files.count == own_files.capacity)
        forget_removed_files();
    *VECTOR_PUSH(&own_files) = (struct socket_file){take_fd(&file), status.st_dev, status.st_ino};
}

/* Whether the kernel takes the path from `start` to the same place, by no link that a task aims. */
static bool leads_to(int start, const char *path, const struct lookup *place)
{
    AUTO_FREE char *directory = xasprintf("%.*s.", (int)(strlen(path) - strlen(place->name)), path);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    AUTO_CLOSE int found = (int)syscall(SYS_openat2, start, directory, &how, sizeof(how));
    struct stat status;
    return fstat(found, &status) == 0 && is_same_file(&status, &place->parent_status);
}

static int bind_locked(const struct caller *caller, int socket, const struct peer *name)
{
    const char *path = name->local.sun_path;
    AUTO_LOOKUP struct lookup place = LOOKUP_INIT;
    int result = lookup_path(caller, AT_FDCWD, path, LOOKUP_PARENT, &place);
    if (result < 0 || place.object >= 0)
        return result < 0 ? result : -EADDRINUSE;
    if ((result = check_create(caller, &place, S_IFSOCK)) < 0)
        return result;
    AUTO_CLOSE int working = caller_open_entry(caller, "cwd", O_PATH);
    struct peer last_part = PEER_INIT;
    set_path(&last_part, place.name);
    bool is_whole = text_ends_with(path, place.name) && leads_to(working, path, &place);
    const struct peer *address = is_whole ? name : &last_part;
    struct timespec start;
    clock_gettime(CLOCK_REALTIME_COARSE, &start);
    AUTO(own_end) const bool is_locked = own_begin(&place, NULL);
    if (fchdir(is_whole ? working : place.parent) < 0 ||
        bind(socket, &address->any, address->length) < 0)
        return -errno;
    claim(caller, &place, &start);
    return 0;
}

/*
 * Programs hand on the address that getsockname(2) gives, so the kernel gets the whole path and
 * resolves it again. No task may rename anything meanwhile.
 */
int socket_file_bind(const struct caller *caller, const struct task_socket *socket,
                     const struct peer *name)
{
    caller_adopt_umask(caller);
    name_lock_all();
    int result = bind_locked(caller, socket->fd, name);
    name_unlock_all();
    return result;
}
