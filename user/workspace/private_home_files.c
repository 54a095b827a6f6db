/*
 * An earlier task could write a kept directory, so no symlink in it is followed, and a file is
 * replaced only if it still equals the copy that was put aside when it was written.
 */
#include "workspace/private_home_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"

#define COPIES ".bpfsbx-settings"

enum {
    MAX_FILE_BYTES = 32 << 20,
};

static int open_parent(int top, const char *name, bool may_make)
{
    AUTO_FREE char *parent = path_parent(name);
    const char *path = *parent ? parent : ".";
    return may_make ? tree_make(top, path, 0700) : tree_open(top, path, O_PATH | O_DIRECTORY, 0);
}

static int create(int top, const char *name, const struct buffer *content)
{
    AUTO_CLOSE int parent = open_parent(top, name, true);
    AUTO_CLOSE int fd =
        parent < 0 ? -1 : tree_open(parent, path_name(name), O_WRONLY | O_CREAT | O_EXCL, 0600);
    return fd < 0 ? -errno : file_write_all(fd, content->data, content->length);
}

/* The directories above it go too if they are empty, since a grant's link may need their name. */
static void remove_file(int top, const char *name)
{
    AUTO_FREE char *path = xstrdup(name);
    for (int flags = 0; *path; flags = AT_REMOVEDIR) {
        AUTO_CLOSE int parent = open_parent(top, path, false);
        if (parent < 0 || unlinkat(parent, path_name(path), flags) < 0)
            return;
        char *slash = strrchr(path, '/');
        *(slash ? slash : path) = '\0';
    }
}

/* Uses rename(2), since another run may be reading the file. Empty content removes the file. */
static int replace(int top, const char *name, const struct buffer *content)
{
    if (!content->length) {
        remove_file(top, name);
        return 0;
    }
    AUTO_CLOSE int parent = open_parent(top, name, true);
    if (parent < 0)
        return -errno;
    AUTO_FREE char *temporary = xasprintf(".bpfsbx-new.%d", getpid());
    int result = create(parent, temporary, content);
    if (result != -EEXIST && (result || renameat(parent, temporary, parent, path_name(name)) < 0)) {
        result = result ? result : -errno;
        (void)unlinkat(parent, temporary, 0);
    }
    return result;
}

static int read_regular(int top, const char *name, struct buffer *out)
{
    AUTO_CLOSE int fd = tree_open(top, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    return S_ISREG(status.st_mode) ? file_read_fd(fd, MAX_FILE_BYTES, out) : -EINVAL;
}

static bool are_equal(const struct buffer *one, const struct buffer *other)
{
    return one->length == other->length &&
           !memcmp(buffer_text(one), buffer_text(other), one->length);
}

/* Creates the symlink to the user's own file while that is granted, and removes it otherwise. */
static void update_link(int top, const struct home_file *file)
{
    AUTO_CLOSE int parent = open_parent(top, file->name, file->is_link);
    const char *name = path_name(file->name);
    char target[PATH_MAX] = "";
    if (parent < 0 || !file->source)
        return;
    if (file->is_link)
        (void)!symlinkat(file->source, parent, name);
    else if (readlinkat(parent, name, target, sizeof(target) - 1) > 0 &&
             !strcmp(target, file->source))
        (void)unlinkat(parent, name, 0);
}

/* -EEXIST if a task has changed the file, and so keeps newer settings from being written. */
static int update(int top, const struct home_file *file)
{
    AUTO_FREE char *copy_name = path_join(COPIES, file->name);
    AUTO_BUFFER struct buffer copy = {0};
    AUTO_BUFFER struct buffer present = {0};
    bool has_copy = read_regular(top, copy_name, &copy) == 0;
    if (!has_copy && !file->content.length)
        return 0;
    int found = read_regular(top, file->name, &present);
    bool is_current = !found && are_equal(&present, &file->content);
    bool is_ours = found == -ENOENT || (!found && has_copy && are_equal(&present, &copy));
    bool has_changed = !are_equal(&copy, &file->content);
    if (!is_current && !is_ours)
        return file->content.length && (has_changed || found) && !file->is_seed ? -EEXIST : 0;
    int result = is_current ? 0 : replace(top, file->name, &file->content);
    return result || !has_changed ? result : replace(top, copy_name, &file->content);
}

static int write_kept(int top, const struct home_file *file)
{
    if (!file->is_link)
        update_link(top, file);
    int result = update(top, file);
    if (file->is_link)
        update_link(top, file);
    return result;
}

void home_files_write(const struct policy *policy)
{
    VECTOR_FOR_EACH (file, &policy->home_files) {
        if (!file->is_kept && !file->content.length)
            continue;
        AUTO_CLOSE int top = tree_open(AT_FDCWD, file->directory, O_PATH | O_DIRECTORY, 0);
        int result = top < 0         ? -errno
                     : file->is_kept ? write_kept(top, file)
                                     : create(top, file->name, &file->content);
        if (result == -EEXIST)
            report("your settings are not copied to %s/%s, since a task changed it; remove it to "
                   "get them",
                   file->directory, file->name);
        else if (result)
            report("cannot copy your settings to %s/%s: %s", file->directory, file->name,
                   strerror(-result));
    }
}
