#include "base/tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/path.h"

enum {
    MAX_OPEN_LEVELS = 32
};

static int open_with(int directory, const char *path, int flags, mode_t mode, unsigned resolve)
{
    struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC),
                           .mode = mode,
                           .resolve = RESOLVE_NO_SYMLINKS | resolve};
    return (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
}

int tree_open(int directory, const char *path, int flags, mode_t mode)
{
    return open_with(directory, path, flags, mode, 0);
}

int tree_open_in_root(int root, const char *path, int flags)
{
    return open_with(root, path, flags, 0, RESOLVE_IN_ROOT);
}

int tree_make(int directory, const char *path, mode_t mode)
{
    int existing = tree_open(directory, path, O_PATH | O_DIRECTORY, 0);
    if (existing >= 0 || errno != ENOENT)
        return existing;
    AUTO_FREE char *names = xstrdup(path);
    AUTO_CLOSE int here = tree_open(directory, *path == '/' ? "/" : ".", O_PATH, 0);
    for (char *rest = names; here >= 0 && rest;) {
        const char *name = strsep(&rest, "/");
        if (!*name)
            continue;
        int next = tree_open(here, name, O_PATH | O_DIRECTORY, 0);
        if (next < 0 && errno == ENOENT && (mkdirat(here, name, mode) == 0 || errno == EEXIST))
            next = tree_open(here, name, O_PATH | O_DIRECTORY, 0);
        close_fd(&here);
        here = next;
    }
    return take_fd(&here);
}

int tree_list(int directory, const char *path, string_list *out)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    struct dirent64 entries[32];
    ssize_t length;
    while ((length = getdents64(fd, entries, sizeof(entries))) > 0) {
        for (ssize_t offset = 0; offset < length;) {
            const struct dirent64 *entry = (const void *)((const char *)entries + offset);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                string_list_add(out, entry->d_name);
            offset += entry->d_reclen;
        }
    }
    return length < 0 ? -errno : 0;
}

struct removal {
    int top;        /* a directory below MAX_OPEN_LEVELS is moved here, and removed later */
    unsigned moved; /* how many directories were moved there */
    tree_keep_test *keeps;
    const void *context;
};

/* Makes the directory writable if it is not, as those in Go's module cache are not. */
static int open_for_emptying(int parent, const char *name)
{
    int fd = open_with(parent, name, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_XDEV);
    if (fd >= 0 && faccessat(fd, ".", R_OK | W_OK | X_OK, AT_EACCESS) < 0) {
        AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
        (void)chmod(path, 0700);
    }
    return fd;
}

static int move_to_top(struct removal *removal, int parent, const char *name)
{
    for (;;) {
        AUTO_FREE char *new_name = xasprintf(TREE_MOVED_PREFIX "%u", removal->moved++);
        if (renameat2(parent, name, removal->top, new_name, RENAME_NOREPLACE) == 0)
            return 0;
        if (errno != EEXIST)
            return -errno;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_OPEN_LEVELS
static int remove_entry(struct removal *removal, int parent, const char *name, int level)
{
    if (removal->keeps && removal->keeps(removal->context, parent, name))
        return TREE_KEPT;
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;
    if (errno == ENOTDIR)
        return unlinkat(parent, name, 0) < 0 && errno != ENOENT ? -errno : 0;
    AUTO_CLOSE int directory = open_for_emptying(parent, name);
    if (directory < 0)
        return -errno;
    if (level == MAX_OPEN_LEVELS)
        return move_to_top(removal, parent, name);
    if (level == 0)
        removal->top = directory;

    int result;
    unsigned moved_before;
    do {
        moved_before = removal->moved;
        AUTO(string_list_free) string_list names = {0};
        result = tree_list(directory, ".", &names);
        VECTOR_FOR_EACH (child, &names) {
            int removed = remove_entry(removal, directory, *child, level + 1);
            result = result < 0 || !removed ? result : removed;
        }
    } while (level == 0 && result >= 0 && removal->moved != moved_before);
    return result == 0 && unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOENT ? -errno
                                                                                      : result;
}

int tree_remove(int directory, const char *path)
{
    return tree_remove_unless(directory, path, NULL, NULL);
}

int tree_remove_unless(int directory, const char *path, tree_keep_test *keeps, const void *context)
{
    struct removal removal = {.top = -1, .keeps = keeps, .context = context};
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int parent =
        openat(directory, *above ? above : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return errno == ENOENT ? 0 : -errno;
    return remove_entry(&removal, parent, path_name(path), 0);
}
