#include "snapshot/scan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/tree.h"
#include "snapshot/access.h"
#include "snapshot/directory.h"

#define NANOSECONDS INT64_C(1000000000)

enum {
    TICK_NS = 20000000, /* the kernel stamps files from a clock that may be this far behind */
    /* Past the budget there is still this much room for small files, which a review needs most. */
    SMALL_FILE_BYTES = 256 << 10,
    RESERVE_BYTES = 256 << 20,
};

struct scan {
    struct packs *packs;
    const struct scan_options *options;
    pack_uses *uses;
    struct buffer path; /* absolute */
    size_t top_length;  /* of the workspace's path */
    int depth;
    int64_t began_ns;
    dev_t device;           /* the last that was asked about */
    bool stamps_directories; /* that one does, whenever a name in them changes */
};

static const char *relative_path(const struct scan *scan)
{
    const char *rest = buffer_text(&scan->path) + scan->top_length;
    return rest + (*rest == '/');
}

static int64_t nanoseconds_of(struct timespec time)
{
    return time.tv_sec * NANOSECONDS + time.tv_nsec;
}

static struct entry entry_of(const struct scan *scan, const struct stat *status)
{
    struct entry entry = {
        .mode = status->st_mode, .owner = status->st_uid, .group = status->st_gid};
    /* Only root could make a device again. */
    if (S_ISCHR(entry.mode) || S_ISBLK(entry.mode))
        entry.flags = ENTRY_NO_CONTENT;
    if (!entry_has_bytes(&entry) && !S_ISDIR(entry.mode))
        return entry;
    /* A time with no fraction is from a file system that counts in whole seconds, or in two. */
    int64_t tick = status->st_ctim.tv_nsec ? TICK_NS : 2 * NANOSECONDS;
    entry.ctime_ns = nanoseconds_of(status->st_ctim);
    entry.flags = entry.ctime_ns + tick >= scan->began_ns ? ENTRY_RECENT : 0;
    entry.inode = status->st_ino;
    entry.content.size = S_ISDIR(entry.mode) ? 0 : (uint64_t)status->st_size;
    return entry;
}

static bool is_reusable(const struct scan *scan, const struct entry *earlier)
{
    if (scan->options->retired)
        VECTOR_FOR_EACH (use, scan->options->retired)
            if (use->pack == earlier->content.pack)
                return false;
    return earlier->mode && entry_is_recorded(earlier);
}

static bool has_same_stamp(const struct entry *earlier, const struct entry *now)
{
    return !(earlier->flags & ENTRY_RECENT) && earlier->inode == now->inode &&
           earlier->ctime_ns == now->ctime_ns;
}

static bool seems_unchanged(const struct scan *scan, const struct entry *earlier,
                            const struct entry *now)
{
    const struct scan_options *options = scan->options;
    return has_same_stamp(earlier, now) && earlier->content.size == now->content.size &&
           !(options->is_suspect && options->is_suspect(options->context, relative_path(scan)));
}

static int read_symlink(struct scan *scan, int directory, const char *name,
                        const struct entry *earlier, struct entry *out)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(directory, name, target, sizeof(target));
    if (length < 0)
        return -errno;
    AUTO_BUFFER struct buffer before = {0};
    if (earlier && packs_read(scan->packs, &earlier->content, &before) == 0 &&
        before.length == (size_t)length && !memcmp(before.data, target, before.length)) {
        out->content = earlier->content;
        return 0;
    }
    return packs_add_bytes(scan->packs, target, (size_t)length, &out->content);
}

static int read_file(struct scan *scan, int directory, const char *name,
                     const struct entry *earlier, bool copies, struct entry *out)
{
    struct stat status;
    AUTO_CLOSE int fd = access_open_file(directory, name, &status);
    if (fd < 0)
        return fd;
    *out = entry_of(scan, &status);
    uint64_t size = out->content.size;
    if (earlier && earlier->content.size == size &&
        packs_match_file(scan->packs, &earlier->content, fd)) {
        out->content = earlier->content;
        return 0;
    }
    uint64_t reserve =
        size <= SMALL_FILE_BYTES && !scan->options->must_be_whole ? RESERVE_BYTES : 0;
    if (copies && scan->packs->new_size + size <= scan->options->budget + reserve)
        return packs_add_file(scan->packs, fd, size, &out->content);
    out->flags |= ENTRY_NO_CONTENT;
    return copies && scan->options->must_be_whole ? -EFBIG : 0;
}

static int record_bytes(struct scan *scan, int directory, const char *name,
                        const struct entry *earlier, struct entry *out)
{
    const struct scan_options *options = scan->options;
    if (!is_reusable(scan, earlier) || (earlier->mode ^ out->mode) & S_IFMT)
        earlier = NULL;
    if (earlier && seems_unchanged(scan, earlier, out)) {
        out->content = earlier->content;
        return 0;
    }
    if (S_ISLNK(out->mode))
        return read_symlink(scan, directory, name, earlier, out);
    bool copies = !options->is_wanted || options->is_wanted(options->context, relative_path(scan));
    if (copies || (earlier && earlier->content.size == out->content.size))
        return read_file(scan, directory, name, earlier, copies, out);
    out->flags |= ENTRY_NO_CONTENT;
    return 0;
}

static int record(struct scan *scan, int directory, const char *name, const struct entry *earlier,
                  struct entry *out);

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static int record_entry(struct scan *scan, int fd, const char *name, const struct entry *earlier,
                        struct buffer *out)
{
    size_t length = scan->path.length;
    buffer_add_char(&scan->path, '/');
    buffer_add_text(&scan->path, name);
    struct entry now;
    int result = record(scan, fd, name, earlier, &now);
    if (result < 0)
        return result;
    if (now.mode)
        directory_append(out, name, &now);
    buffer_truncate(&scan->path, length);
    return 0;
}

static int record_listed(struct scan *scan, int fd, struct directory *earlier, struct buffer *out)
{
    AUTO(string_list_free) string_list names = {0};
    int result = tree_list(fd, ".", &names);
    if (names.count)
        qsort(names.items, names.count, sizeof(char *), compare_names);
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        struct entry before = directory_seek(earlier, names.items[i]);
        result = record_entry(scan, fd, names.items[i], &before, out);
    }
    return result;
}

static int record_known(struct scan *scan, int fd, struct directory *earlier, struct buffer *out)
{
    int result = 0;
    for (; result == 0 && earlier->name; directory_advance(earlier))
        result = record_entry(scan, fd, earlier->name, &earlier->entry, out);
    return result;
}

/* Elsewhere, as over a network or in an overlay, names can change under an unchanged ctime. */
static bool stamps_directories(struct scan *scan, int fd, dev_t device)
{
    struct statfs system;
    if (device != scan->device)
        scan->stamps_directories =
            fstatfs(fd, &system) == 0 &&
            (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
             system.f_type == BTRFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC);
    scan->device = device;
    return scan->stamps_directories;
}

static int record_directory(struct scan *scan, int parent, const char *name,
                            const struct entry *earlier, struct entry *out)
{
    const struct scan_options *options = scan->options;
    if (scan->depth == SCAN_MAX_DEPTH) {
        out->flags |= ENTRY_NO_CONTENT;
        return options->must_be_whole ? -E2BIG : 0;
    }
    AUTO(access_close) struct opened_directory directory;
    int result = access_open_directory(parent, name, S_IRUSR | S_IXUSR, &directory);
    if (result < 0)
        return result;
    *out = entry_of(scan, &directory.status);
    if (options->on_directory)
        options->on_directory(options->context, relative_path(scan), directory.fd);
    AUTO(directory_free) struct directory before = {0};
    AUTO_BUFFER struct buffer now = {0};
    /* A damaged store costs a new copy, and no more. */
    bool has_earlier = S_ISDIR(earlier->mode) && entry_is_recorded(earlier) &&
                       directory_open(scan->packs, earlier, &before) == 0;
    bool has_same_names = has_earlier && has_same_stamp(earlier, out) &&
                          stamps_directories(scan, directory.fd, directory.status.st_dev);
    scan->depth++;
    result = (has_same_names ? record_known : record_listed)(scan, directory.fd, &before, &now);
    scan->depth--;
    if (result < 0 || !now.length)
        return result;
    if (!has_earlier || !is_reusable(scan, earlier) || before.bytes.length != now.length ||
        memcmp(before.bytes.data, now.data, now.length) != 0)
        return packs_add_bytes(scan->packs, now.data, now.length, &out->content);
    out->content = earlier->content;
    return 0;
}

/* Leaves `out` all zeroes for a file that is gone by now. */
static int record(struct scan *scan, int directory, const char *name, const struct entry *earlier,
                  struct entry *out)
{
    struct stat status;
    *out = (struct entry){0};
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
        return errno == ENOENT ? 0 : -errno;
    progress_add(&scan->packs->progress, 1, 0);
    *out = entry_of(scan, &status);
    int result = 0;
    size_t length = scan->path.length;
    if (scan->depth && secrets_cover(scan->options->secrets, buffer_text(&scan->path), &status))
        out->flags |= ENTRY_NO_CONTENT | ENTRY_CLOSED;
    else if (S_ISDIR(out->mode))
        result = record_directory(scan, directory, name, earlier, out);
    else if (entry_has_bytes(out))
        result = record_bytes(scan, directory, name, earlier, out);
    if (result == -ENOENT)
        *out = (struct entry){0};
    /* Another user's, which a task cannot read either, or one whose type has just changed. */
    else if (result == -EACCES || result == -ELOOP || result == -ENOTDIR || result == -EINVAL)
        out->flags |= ENTRY_NO_CONTENT;
    else if (result < 0)
        return result;
    buffer_truncate(&scan->path, length);
    if (entry_is_recorded(out) && out->content.size)
        pack_uses_add(scan->uses, out->content.pack, out->content.size);
    return 0;
}

static int explain(const struct scan *scan, const char *workspace, int code, struct error *error)
{
    if (code == EFBIG)
        return error_set(error, code,
                         "%s has more than %" PRIu64 " GiB to record; --deny what is large, or "
                         "drop --snapshot",
                         workspace, scan->options->budget >> 30);
    if (code == E2BIG)
        return error_set(error, code, "%s has directories more than %d deep, at %.200s", workspace,
                         SCAN_MAX_DEPTH, relative_path(scan));
    return error_set(error, code, "cannot record %.1000s: %s", buffer_text(&scan->path),
                     strerror(code));
}

int scan_workspace(struct packs *packs, const char *workspace, const struct scan_options *options,
                   struct scan_result *out, struct error *error)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct scan scan = {.packs = packs,
                        .options = options,
                        .uses = &out->uses,
                        .top_length = strlen(workspace),
                        .began_ns = nanoseconds_of(now)};
    buffer_add_text(&scan.path, workspace);
    secrets_prepare(options->secrets);
    packs->progress = progress_begin(options->progress);
    const char *name;
    AUTO_CLOSE int parent = access_open_above(workspace, &name);
    int result = parent < 0 ? parent : record(&scan, parent, name, &options->earlier, &out->root);
    if (result == 0 && (!S_ISDIR(out->root.mode) || !entry_is_recorded(&out->root)))
        result = out->root.mode ? -EACCES : -ENOENT;
    progress_end(&packs->progress);
    if (result < 0)
        result = explain(&scan, workspace, -result, error);
    buffer_free(&scan.path);
    return result;
}
