#include "init/files/lookup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>

#include "base/path.h"
#include "init/files/descriptor.h"
#include "init/files/walk.h"
#include "init/handles.h"

enum {
    NEEDS_WALK = INT_MIN
};

struct request {
    const struct caller *caller;
    int base; /* -1 for an absolute path */
    uint64_t resolve;
    bool met_symlink;
};

static int open_descriptor(const struct caller *caller, int fd)
{
    char name[32] = "cwd";
    if (fd != AT_FDCWD)
        (void)snprintf(name, sizeof(name), "fd/%d", fd);
    int object = caller_open_entry(caller, name, O_PATH);
    return object == -ENOENT ? -EBADF : object;
}

/*
 * A copy is cheaper than a way through /proc. It is only for what a call names as a directory,
 * since closing the copy of a file flushes it, and on FUSE the task's close(2) could then miss an
 * error.
 */
static int open_base(const struct caller *caller, int directory)
{
    int copy = directory < 0 ? -1 : handles_copy_fd(caller, directory);
    return copy < 0 ? open_descriptor(caller, directory) : copy;
}

static bool starts_on_procfs(const struct request *request)
{
    struct stat status;
    return request->base >= 0 &&
           (fstat(request->base, &status) < 0 ||
            descriptor_file_system(request->base, &status) == PROC_SUPER_MAGIC);
}

/* One call does it where no symlink on procfs can have been followed. Else gives NEEDS_WALK. */
static int open_at_once(struct request *request, const char *path, int flags)
{
    int fd = walk_open(request->base, path, flags, request->resolve | RESOLVE_NO_SYMLINKS);
    if (fd != -ELOOP || request->resolve & RESOLVE_NO_SYMLINKS)
        return fd;
    request->met_symlink = true;
    if (starts_on_procfs(request))
        return NEEDS_WALK;
    fd = walk_open(request->base, path, flags, request->resolve | RESOLVE_NO_XDEV);
    return fd == -EXDEV ? NEEDS_WALK : fd;
}

static size_t length_without_slashes(const char *path)
{
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    return length;
}

bool lookup_ends_in_dots(const struct lookup *place)
{
    size_t length = length_without_slashes(place->name);
    return length <= 2 && strspn(place->name, ".") == length;
}

int lookup_last(struct lookup *place)
{
    AUTO_FREE char *name = xstrndup(place->name, length_without_slashes(place->name));
    close_fd(&place->object);
    place->object = openat(place->parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (place->object < 0)
        return errno == ENOENT ? 0 : -errno;
    return fstat(place->object, &place->status) < 0 ? -errno : 0;
}

static int find_object(struct request *request, const char *path, unsigned flags,
                       struct lookup *out)
{
    int fd = open_at_once(request, path, flags & LOOKUP_FOLLOW ? 0 : O_NOFOLLOW);
    if (fd < 0)
        return fd;
    out->object = fd;
    return fstat(fd, &out->status) < 0 ? -errno : 0;
}

static int find_place(struct request *request, const char *path, unsigned flags, struct lookup *out)
{
    size_t end = length_without_slashes(path);
    if (!end || request->resolve)
        return NEEDS_WALK;
    const char *slash = memrchr(path, '/', end);
    size_t start = slash ? (size_t)(slash - path) + 1 : 0;
    AUTO_FREE char *directory = xstrndup(path, start);
    int fd = start ? open_at_once(request, directory, O_DIRECTORY) : take_fd(&request->base);
    if (fd < 0)
        return fd;
    out->parent = fd;
    out->name = xstrdup(path + start);
    int result = flags & LOOKUP_LATER ? 0 : lookup_last(out);
    if (result < 0 || out->object < 0 || !S_ISLNK(out->status.st_mode) || !(flags & LOOKUP_FOLLOW))
        return result;
    if (!start)
        request->base = take_fd(&out->parent);
    return NEEDS_WALK;
}

static bool is_canonical(const char *path)
{
    if (*path != '/')
        return false;
    for (size_t length; *path; path += length) {
        length = strcspn(++path, "/");
        if (length <= 2 && strspn(path, ".") == length)
            return false;
    }
    return true;
}

static void find_path(const struct init *sandbox, struct lookup *out)
{
    AUTO_FREE char *directory = NULL;
    bool is_known;
    if (out->parent < 0 || (out->object >= 0 && lookup_ends_in_dots(out))) {
        is_known = descriptor_path(sandbox, out->object, &out->status, &out->path);
    } else {
        is_known =
            descriptor_path(sandbox, out->parent, &out->parent_status, &directory) && directory;
        AUTO_FREE char *name = xstrndup(out->name, length_without_slashes(out->name));
        out->path = is_known ? path_join(directory, name) : NULL;
    }
    out->is_unreachable = !is_known;
    if (!is_known)
        out->path = xasprintf("/.../%s", out->name ? out->name : "");
}

static int walk(struct request *request, const char *path, unsigned flags, struct lookup *out)
{
    lookup_free(out);
    request->met_symlink = true;
    return walk_path(request->caller, request->base, path, flags, request->resolve, out);
}

static int describe(const struct request *request, const char *path, struct lookup *out)
{
    if (out->parent >= 0 && fstat(out->parent, &out->parent_status) < 0)
        return -errno;
    if (out->parent >= 0 && !S_ISDIR(out->parent_status.st_mode))
        return -ENOTDIR;
    if (!request->met_symlink && !request->resolve && is_canonical(path))
        out->path = xstrdup(path);
    else
        find_path(request->caller->sandbox, out);
    return 0;
}

static int describe_descriptor(const struct caller *caller, int fd, struct lookup *out)
{
    int object = open_descriptor(caller, fd);
    if (object < 0)
        return object;
    out->object = object;
    if (fstat(object, &out->status) < 0)
        return -errno;
    find_path(caller->sandbox, out);
    return 0;
}

static int resolve_path(struct request *request, const char *path, unsigned flags,
                        struct lookup *out)
{
    int result = (flags & LOOKUP_PARENT ? find_place : find_object)(request, path, flags, out);
    if (result == NEEDS_WALK)
        result = walk(request, path, flags, out);
    if (result < 0 || (result = describe(request, path, out)) < 0)
        return result;
    /* A file deeper than PATH_MAX is found by way of its directory, which a walk gives. */
    if (out->is_unreachable && out->parent < 0 && (result = walk(request, path, flags, out)) == 0)
        result = describe(request, path, out);
    return result;
}

int lookup_bounded(const struct caller *caller, int directory, const char *path, unsigned flags,
                   uint64_t resolve, struct lookup *out)
{
    *out = (struct lookup)LOOKUP_INIT;
    if (!*path)
        return flags & LOOKUP_EMPTY ? describe_descriptor(caller, directory, out) : -ENOENT;
    struct request request = {.caller = caller, .base = -1, .resolve = resolve};
    if ((*path != '/' || resolve & RESOLVE_IN_ROOT) &&
        (request.base = open_base(caller, directory)) < 0)
        return request.base;
    int result = resolve_path(&request, path, flags, out);
    close_fd(&request.base);
    return result;
}

int lookup_path(const struct caller *caller, int directory, const char *path, unsigned flags,
                struct lookup *out)
{
    return lookup_bounded(caller, directory, path, flags, 0, out);
}

int lookup_descriptor(const struct caller *caller, int fd, struct lookup *out)
{
    *out = (struct lookup)LOOKUP_INIT;
    return fd < 0 ? -EBADF : describe_descriptor(caller, fd, out);
}

static bool has_flag_o_path(const struct caller *caller, int fd)
{
    char name[32];
    (void)snprintf(name, sizeof(name), "fdinfo/%d", fd);
    AUTO_CLOSE int entry = caller_open_entry(caller, name, O_RDONLY);
    char text[128] = "";
    const char *line = read(entry, text, sizeof(text) - 1) > 0 ? strstr(text, "\nflags:") : NULL;
    return !line || strtoul(line + strlen("\nflags:"), NULL, 8) & O_PATH;
}

/* The link has no permission bits after an open with O_PATH, or with access mode 3. */
static bool is_open_for_io(const struct caller *caller, int fd)
{
    char name[32];
    (void)snprintf(name, sizeof(name), "%d/fd/%d", caller->thread, fd);
    struct stat link;
    return fstatat(caller->sandbox->proc, name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
           (link.st_mode & S_IRWXU || !has_flag_o_path(caller, fd));
}

int lookup_argument(const struct caller *caller, int directory, uint64_t address, unsigned flags,
                    struct lookup *out)
{
    *out = (struct lookup)LOOKUP_INIT;
    if (address == LOOKUP_NO_PATH && !(flags & LOOKUP_PARENT))
        return is_open_for_io(caller, directory) ? lookup_descriptor(caller, directory, out)
                                                 : -EBADF;
    char path[PATH_MAX];
    int result = caller_read_text(caller, address, path, sizeof(path));
    return result < 0 ? result : lookup_path(caller, directory, path, flags, out);
}

unsigned lookup_flags_of(int at_flags)
{
    return (at_flags & AT_SYMLINK_NOFOLLOW ? 0 : LOOKUP_FOLLOW) |
           (at_flags & AT_EMPTY_PATH ? LOOKUP_EMPTY : 0);
}

void lookup_free(struct lookup *lookup)
{
    close_fd(&lookup->parent);
    close_fd(&lookup->object);
    free(lookup->name);
    free(lookup->path);
    *lookup = (struct lookup)LOOKUP_INIT;
}
