#include "init/files/own.h"

#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "init/files/descriptor.h"
#include "init/files/held.h"
#include "init/files/records.h"
#include "policy/file_verdict.h"

enum {
    OPEN_DIRECTORIES = 16,
    LAST_CHANGE_SECONDS = 2, /* a file system that hangs must not keep init alive */
};

static string_list shared_directories;
static bool is_prepared;
static atomic_bool has_temporary_entries;
static atomic_bool has_removed_links;
static pthread_mutex_t change_lock = PTHREAD_MUTEX_INITIALIZER;
/* Each change holds it for reading. The sandbox's end takes it for writing, and keeps it. */
static pthread_rwlock_t end_lock = PTHREAD_RWLOCK_INITIALIZER;

static int note_launchers_file(const char *path, const struct stat *status, int kind,
                               struct FTW *position)
{
    (void)status;
    /* Left open: freeing a directory's blocks then waits for init's exit, which no one waits for.
     */
    if (kind == FTW_D && position->level <= 1)
        (void)open(path, O_PATH | O_CLOEXEC);
    struct record file;
    if (record_read(AT_FDCWD, path, &file))
        record_change(&file, RECORD_TEMPORARY, 0, 0);
    return 0;
}

void own_prepare(const struct init *sandbox)
{
    if (is_prepared)
        return;
    is_prepared = true;
    VECTOR_FOR_EACH (rule, &sandbox->rules->policy.files)
        if (rule->effects & FILE_SHARED)
            string_list_add(&shared_directories, rule->pattern.path);
    AUTO_FREE char *path =
        path_join(descriptor_link(INIT_TEMP).text, path_name(sandbox->options.run_directory));
    (void)nftw(path, note_launchers_file, OPEN_DIRECTORIES, FTW_PHYS);
}

/* The length of the path's start that names an entry of a shared directory, or 0. */
static size_t top_entry_length(const char *path)
{
    VECTOR_FOR_EACH (directory, &shared_directories) {
        const char *below = path ? path_below(*directory, path) : NULL;
        if (below && *below)
            return (size_t)(below - path) + strcspn(below, "/");
    }
    return 0;
}

static bool is_top_entry(const struct lookup *file)
{
    size_t length = file ? top_entry_length(file->path) : 0;
    return length && !file->path[length];
}

static void await_changes(void)
{
    pthread_mutex_lock(&change_lock);
    pthread_mutex_unlock(&change_lock);
}

static bool is_recorded_entry(int directory, const char *name)
{
    struct record entry;
    if (record_read(directory, name, &entry) && !(entry.flags & RECORD_ENTRY)) {
        await_changes();
        (void)record_read(directory, name, &entry);
    }
    return entry.flags & RECORD_ENTRY;
}

/* Its path leads through what has the name now, which need not be the directory that held it. */
static bool is_removed_and_foreign(const struct init *sandbox, const struct lookup *file)
{
    struct record record;
    return file->object >= 0 && file->parent < 0 && !file->is_unreachable &&
           !landlock_has_private_temp(&sandbox->options.mode) && !sandbox->options.mode.audit &&
           descriptor_may_be_unlinked(sandbox, file->object, &file->status) &&
           !(record_read(file->object, "", &record) && record.flags & RECORD_TEMPORARY);
}

bool own_is_entry(const struct init *sandbox, const struct lookup *file)
{
    size_t length = top_entry_length(file->path);
    if (!length)
        return false;
    if (file->path[length]) {
        AUTO_FREE char *top = xstrndup(file->path, length);
        return is_recorded_entry(AT_FDCWD, top) && !is_removed_and_foreign(sandbox, file);
    }
    if (file->object < 0)
        return true;
    return S_ISCHR(file->status.st_mode) ? held_is_own_terminal(&file->status)
                                         : is_recorded_entry(file->object, "");
}

static bool has_several_links(const struct lookup *file)
{
    return file && file->object >= 0 && S_ISREG(file->status.st_mode) && file->status.st_nlink > 1;
}

bool own_has_other_links(const struct init *sandbox, const struct lookup *file)
{
    if (file->object < 0 || !S_ISREG(file->status.st_mode) || !file->status.st_nlink)
        return false;
    /* With one link left, this may be the removed name of a file that lives on elsewhere. */
    if (file->status.st_nlink == 1) {
        if (!has_removed_links)
            return false;
        pthread_mutex_lock(&change_lock);
        bool may_be_unlinked = descriptor_may_be_unlinked(sandbox, file->object, &file->status);
        pthread_mutex_unlock(&change_lock);
        if (!may_be_unlinked)
            return false;
    }
    struct record record;
    return !record_read(file->object, "", &record) || record.links > record.own_links;
}

bool own_begin(const struct lookup *place, const struct lookup *other)
{
    pthread_rwlock_rdlock(&end_lock);
    bool has_links = has_several_links(place) || has_several_links(other);
    if (!has_links && !is_top_entry(place) && !is_top_entry(other))
        return false;
    pthread_mutex_lock(&change_lock);
    if (has_links)
        has_removed_links = true;
    return true;
}

void own_end(const bool *is_locked)
{
    if (*is_locked)
        pthread_mutex_unlock(&change_lock);
    pthread_rwlock_unlock(&end_lock);
}

void own_stop_changes(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += LAST_CHANGE_SECONDS;
    if (pthread_rwlock_clockwrlock(&end_lock, CLOCK_MONOTONIC, &deadline) != 0)
        report("a change to a file has not finished, so a temporary file may be left");
}

/* Whether what the sandbox makes here is removed at its end. What a grant covers stays. */
static bool is_temporary_place(const struct caller *caller, const char *path)
{
    if (!path || path_covers(caller->sandbox->options.run_directory, path))
        return path != NULL;
    const struct landlock_mode *mode = caller_mode(caller);
    if (mode->audit || landlock_has_private_temp(mode) || !top_entry_length(path) ||
        !file_check(caller_policy(caller), FILE_OP_CREATE, &(struct file_facts){.path = path})
             .error)
        return false;
    has_temporary_entries = true;
    return true;
}

void own_note_created(const struct caller *caller, const struct lookup *place, int fd)
{
    unsigned flags = (is_top_entry(place) ? RECORD_ENTRY : 0) |
                     (is_temporary_place(caller, place->path) ? RECORD_TEMPORARY : 0);
    struct record file;
    if (!flags || !record_read(fd < 0 ? place->parent : fd, fd < 0 ? place->name : "", &file))
        return;
    record_change(&file, flags | (file.links ? 0 : RECORD_REMOVED), ~0U, 0);
    record_add_name(&file, place->name);
}

void own_note_removed(const struct lookup *file)
{
    struct record record;
    if (file->object < 0 || (!top_entry_length(file->path) && !has_several_links(file)) ||
        !record_read(file->object, "", &record) || (!record.flags && !record.own_links))
        return;
    record_change(&record, record.links ? 0 : RECORD_REMOVED, 0, record.own_links ? -1 : 0);
}

void own_note_moved(const struct caller *caller, const struct lookup *from, const struct lookup *to)
{
    struct record file;
    bool is_temporary = is_temporary_place(caller, to->path);
    if ((!is_temporary && !top_entry_length(from->path) && !top_entry_length(to->path)) ||
        !record_read(from->object, "", &file))
        return;
    unsigned set = is_top_entry(to) ? RECORD_ENTRY : 0;
    /* The user may change it out there, so it is not ours to remove if it comes back. */
    unsigned clear = is_temporary ? 0 : RECORD_TEMPORARY;
    if (set || file.flags & clear)
        record_change(&file, set, clear, 0);
    record_add_name(&file, to->name);
}

void own_count_link(const struct lookup *file, int step)
{
    struct record record;
    if (record_read(file->object, "", &record))
        record_change(&record, 0, RECORD_REMOVED, step);
}

void own_note_linked(const struct caller *caller, const struct lookup *from,
                     const struct lookup *to)
{
    struct record file;
    bool is_temporary = is_temporary_place(caller, to->path);
    /* A file from O_TMPFILE gets its first name. */
    unsigned kind = from->status.st_nlink ? RECORD_LINKED_IN : RECORD_TEMPORARY;
    unsigned set = (is_top_entry(to) ? RECORD_ENTRY : 0) | (is_temporary ? kind : 0);
    if (!record_read(from->object, "", &file) || (!set && !file.flags))
        return;
    record_change(&file, set, is_temporary ? 0 : RECORD_TEMPORARY, 0);
    record_add_name(&file, to->name);
}

static bool is_foreign(const void *context, int parent, const char *name)
{
    (void)context;
    struct record file;
    if (!record_read(parent, name, &file))
        return errno != ENOENT;
    if (!text_starts_with(name, TREE_MOVED_PREFIX) && record_was_renamed(&file, path_name(name)))
        return true;
    return !(file.flags & RECORD_TEMPORARY) && !(file.flags & RECORD_LINKED_IN && file.links > 1);
}

static void remove_tree(int directory, const char *name, const char *path)
{
    int result = tree_remove_unless(directory, name, is_foreign, NULL);
    if (result < 0)
        report("cannot remove %s: %s", path, strerror(-result));
}

static void remove_entries(const char *directory)
{
    AUTO(string_list_free) string_list names = {0};
    (void)tree_list(AT_FDCWD, directory, &names);
    VECTOR_FOR_EACH (name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        struct record entry;
        if (record_read(AT_FDCWD, path, &entry) && entry.flags & RECORD_ENTRY)
            remove_tree(AT_FDCWD, path, path);
    }
}

void own_remove_all(const struct init *sandbox)
{
    own_prepare(sandbox);
    VECTOR_FOR_EACH (directory, &shared_directories)
        if (has_temporary_entries)
            remove_entries(*directory);
    const char *run_directory = sandbox->options.run_directory;
    remove_tree(INIT_TEMP, path_name(run_directory), run_directory);
}
