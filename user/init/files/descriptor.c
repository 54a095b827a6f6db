#include "init/files/descriptor.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#define OWN_FDS "/proc/self/fd/"
#define UNLINKED_MARK " (deleted)"

enum {
    MAX_LEVELS_CLIMBED = 4096
};

struct descriptor_link descriptor_link(int fd)
{
    struct descriptor_link link;
    (void)snprintf(link.text, sizeof(link.text), OWN_FDS "%d", fd);
    return link;
}

int descriptor_reopen(const struct init *sandbox, int fd, int flags)
{
    int again = openat(sandbox->own_fds, descriptor_link(fd).text + strlen(OWN_FDS),
                       (flags & ~O_NOFOLLOW) | O_NOCTTY | O_CLOEXEC, 0);
    return again < 0 ? -errno : again;
}

static bool read_link(const struct init *sandbox, int fd, char out[PATH_MAX])
{
    ssize_t length =
        readlinkat(sandbox->own_fds, descriptor_link(fd).text + strlen(OWN_FDS), out, PATH_MAX - 1);
    out[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

/* A real name can end in the mark too. */
static bool is_marked_unlinked(const char *path, const struct stat *status)
{
    struct stat named;
    return text_ends_with(path, UNLINKED_MARK) &&
           (lstat(path, &named) < 0 || !is_same_file(&named, status));
}

bool descriptor_may_be_unlinked(const struct init *sandbox, int fd, const struct stat *status)
{
    char path[PATH_MAX];
    if (!read_link(sandbox, fd, path))
        return true;
    /* A task could give the file the marked name too, but not as its only one. */
    struct stat named;
    return text_ends_with(path, UNLINKED_MARK) &&
           (lstat(path, &named) < 0 || !is_same_file(&named, status) || named.st_nlink != 1);
}

static bool is_memfd(const char *path, const struct stat *status)
{
    if (!text_starts_with(path, "/memfd:"))
        return false;
    AUTO_CLOSE int sample = memfd_create("sample", MFD_CLOEXEC);
    struct stat of_sample;
    return fstat(sample, &of_sample) == 0 && of_sample.st_dev == status->st_dev;
}

static char *find_name(int directory, const struct stat *status)
{
    AUTO(string_list_free) string_list names = {0};
    (void)tree_list(directory, ".", &names);
    VECTOR_FOR_EACH (name, &names) {
        struct stat entry;
        if (fstatat(directory, *name, &entry, AT_SYMLINK_NOFOLLOW) == 0 &&
            is_same_file(&entry, status))
            return xstrdup(*name);
    }
    return NULL;
}

/* The kernel tells no path longer than PATH_MAX, so this climbs until it does. */
static char *climb(const struct init *sandbox, int directory, struct stat status)
{
    AUTO_CLOSE int at = -1;
    AUTO_FREE char *below = NULL;
    for (int level = 0; level < MAX_LEVELS_CLIMBED; level++) {
        int parent = openat(at < 0 ? directory : at, "..", O_PATH | O_CLOEXEC);
        close_fd(&at);
        at = parent;
        AUTO_FREE char *name = at < 0 ? NULL : find_name(at, &status);
        if (!name || fstat(at, &status) < 0)
            return NULL;
        AUTO_FREE char *shorter = TAKE_PTR(below);
        below = shorter ? xasprintf("%s/%s", name, shorter) : TAKE_PTR(name);
        char path[PATH_MAX];
        if (read_link(sandbox, at, path))
            return path_join(path, below);
    }
    return NULL;
}

bool descriptor_path(const struct init *sandbox, int fd, const struct stat *status, char **out)
{
    char path[PATH_MAX];
    *out = NULL;
    if (!read_link(sandbox, fd, path))
        return S_ISDIR(status->st_mode) && (*out = climb(sandbox, fd, *status));
    if (path[0] != '/' || is_memfd(path, status))
        return true;
    *out = xstrndup(path,
                    strlen(path) - (is_marked_unlinked(path, status) ? strlen(UNLINKED_MARK) : 0));
    return true;
}

uint64_t descriptor_file_system(int fd, const struct stat *status)
{
    /* statfs(2) is a round trip on a network file system, so each thread keeps the last few. */
    static __thread struct {
        dev_t device;
        uint64_t type;
    } known[16];
    if (major(status->st_dev))
        return 0;
    size_t slot = minor(status->st_dev) % ARRAY_SIZE(known);
    struct statfs system;
    if (known[slot].device != status->st_dev) {
        if (fstatfs(fd, &system) < 0)
            return 0;
        known[slot].device = status->st_dev;
        known[slot].type = (uint64_t)system.f_type;
    }
    return known[slot].type;
}

bool descriptors_share_mount(int one, int other)
{
    struct statx ends[2];
    return statx(one, "", AT_EMPTY_PATH, STATX_MNT_ID, &ends[0]) == 0 &&
           statx(other, "", AT_EMPTY_PATH, STATX_MNT_ID, &ends[1]) == 0 &&
           ends[0].stx_mnt_id == ends[1].stx_mnt_id;
}

int descriptor_chmod(const struct init *sandbox, int fd, mode_t mode)
{
    return fchmodat(sandbox->own_fds, descriptor_link(fd).text + strlen(OWN_FDS), mode, 0);
}
