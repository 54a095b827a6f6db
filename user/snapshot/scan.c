#include "snapshot/scan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/tree.h"
#include "snapshot/access.h"
#include "snapshot/directory.h"

#define NANOSECONDS INT64_C(1000000000)

enum {
    PROGRESS_AFTER_MS = 1000,
    PROGRESS_EVERY_MS = 100,
    TICK_NS = 20000000,
};

struct scan {
    struct packs *packs;
    const struct scan_options *options;
    pack_uses *uses;
    struct buffer path;
    int depth;
    int64_t began_ns;
    uint64_t files;
    uint64_t progress_due_ms; /* 0 if stderr is no terminal */
    bool has_shown_progress;
};

static int64_t nanoseconds_of(struct timespec time)
{
    return time.tv_sec * NANOSECONDS + time.tv_nsec;
}

static void count_file(struct scan *scan)
{
    if (++scan->files % 64 || !scan->progress_due_ms || clock_until(scan->progress_due_ms))
        return;
    scan->progress_due_ms = clock_now_ms() + PROGRESS_EVERY_MS;
    scan->has_shown_progress = true;
    (void)fprintf(stderr,
                  "\rbpfsbx: reading the workspace: %" PRIu64 " files, %" PRIu64 " MB copied",
                  scan->files, scan->packs->new_size >> 20);
}

static struct entry entry_of(const struct scan *scan, const struct stat *status)
{
    if (!S_ISREG(status->st_mode) && !S_ISLNK(status->st_mode))
        return (struct entry){.mode = status->st_mode};
    /* A time with no fraction is from a file system that counts in whole seconds, or in two. */
    int64_t tick = status->st_ctim.tv_nsec ? TICK_NS : 2 * NANOSECONDS;
    int64_t ctime = nanoseconds_of(status->st_ctim);
    return (struct entry){status->st_mode, ctime + tick >= scan->began_ns ? ENTRY_RECENT : 0,
                          status->st_ino, ctime, .content.size = (uint64_t)status->st_size};
}

static bool is_reusable(const struct scan *scan, const struct entry *earlier)
{
    if (scan->options->retired)
        VECTOR_FOR_EACH (use, scan->options->retired)
            if (use->pack == earlier->content.pack)
                return false;
    return earlier->mode && entry_is_recorded(earlier);
}

static bool seems_unchanged(const struct scan *scan, const struct entry *earlier,
                            const struct entry *now)
{
    const struct scan_options *options = scan->options;
    return !(earlier->flags & ENTRY_RECENT) && earlier->inode == now->inode &&
           earlier->ctime_ns == now->ctime_ns && earlier->content.size == now->content.size &&
           !(options->is_suspect &&
             options->is_suspect(options->context, buffer_text(&scan->path)));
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
    bool fits = scan->packs->new_size + size <= scan->options->budget;
    if (copies && fits)
        return packs_add_file(scan->packs, fd, size, &out->content);
    out->flags |= ENTRY_NO_CONTENT;
    return copies && scan->options->must_be_whole ? -EFBIG : 0;
}

static int record_bytes(struct scan *scan, int directory, const char *name,
                        const struct entry *earlier, bool copies, struct entry *out)
{
    if (!is_reusable(scan, earlier) || (earlier->mode ^ out->mode) & S_IFMT)
        earlier = NULL;
    if (earlier && seems_unchanged(scan, earlier, out)) {
        out->content = earlier->content;
        return 0;
    }
    if (S_ISLNK(out->mode))
        return read_symlink(scan, directory, name, earlier, out);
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

static int record_entries(struct scan *scan, int fd, struct directory *earlier, struct buffer *out)
{
    AUTO(string_list_free) string_list names = {0};
    int result = tree_list(fd, ".", &names);
    if (names.count)
        qsort(names.items, names.count, sizeof(char *), compare_names);
    size_t length = scan->path.length;
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        const char *name = names.items[i];
        buffer_add_text(&scan->path, length ? "/" : "");
        buffer_add_text(&scan->path, name);
        struct entry before = directory_seek(earlier, name);
        struct entry now;
        if ((result = record(scan, fd, name, &before, &now)) < 0)
            break;
        if (now.mode)
            directory_append(out, name, &now);
        buffer_truncate(&scan->path, length);
    }
    return result;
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
    if (options->on_directory)
        options->on_directory(options->context, buffer_text(&scan->path), directory.fd);
    AUTO(directory_free) struct directory before = {0};
    AUTO_BUFFER struct buffer now = {0};
    /* A damaged store costs a new copy, and no more. */
    bool has_earlier = directory_open(scan->packs, earlier, &before) == 0;
    if (!has_earlier)
        before.name = NULL;
    scan->depth++;
    result = record_entries(scan, directory.fd, &before, &now);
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
    const struct scan_options *options = scan->options;
    struct stat status;
    *out = (struct entry){0};
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
        return errno == ENOENT ? 0 : -errno;
    count_file(scan);
    *out = entry_of(scan, &status);
    enum scan_choice choice =
        options->choose ? options->choose(options->context, buffer_text(&scan->path), out->mode)
                        : SCAN_COPY;
    int result = 0;
    size_t length = scan->path.length;
    if (choice == SCAN_CLOSED || (earlier->flags & ENTRY_CLOSED && choice != SCAN_COPY))
        out->flags |= ENTRY_NO_CONTENT | ENTRY_CLOSED;
    else if (S_ISDIR(out->mode))
        result = record_directory(scan, directory, name, earlier, out);
    else if (entry_has_bytes(out))
        result = record_bytes(scan, directory, name, earlier, choice == SCAN_COPY, out);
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
                         SCAN_MAX_DEPTH, buffer_text(&scan->path));
    return error_set(error, code, "cannot record %s/%.1000s: %s", workspace,
                     buffer_text(&scan->path), strerror(code));
}

int scan_workspace(struct packs *packs, const char *workspace, const struct scan_options *options,
                   struct scan_result *out, struct error *error)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct scan scan = {.packs = packs,
                        .options = options,
                        .uses = &out->uses,
                        .began_ns = nanoseconds_of(now),
                        .progress_due_ms =
                            isatty(STDERR_FILENO) ? clock_now_ms() + PROGRESS_AFTER_MS : 0};
    const char *name;
    AUTO_CLOSE int parent = access_open_above(workspace, &name);
    int result = parent < 0 ? parent : record(&scan, parent, name, &options->earlier, &out->root);
    if (result == 0 && (!S_ISDIR(out->root.mode) || !entry_is_recorded(&out->root)))
        result = out->root.mode ? -EACCES : -ENOENT;
    if (scan.has_shown_progress)
        (void)fputs("\r\033[K", stderr);
    if (result < 0)
        result = explain(&scan, workspace, -result, error);
    buffer_free(&scan.path);
    return result;
}
