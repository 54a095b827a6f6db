#include "init/regrant.h"

#include <fcntl.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "engine/landlock/bind_mount.h"
#include "policy/file_verdict.h"

granted_file_list regrant_find_files(const struct init *sandbox)
{
    granted_file_list files = {0};
    VECTOR_FOR_EACH (grant, &sandbox->layout.grants) {
        if (grant->effects != FILE_READ)
            continue;
        AUTO_CLOSE int fd = bind_mount_open(AT_FDCWD, grant->path);
        struct stat status;
        if (fd >= 0 && (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)))
            continue;
        AUTO_FREE char *parent = path_parent(grant->path);
        if (!(layout_effects_over(&sandbox->layout, parent) & FILE_READ))
            *VECTOR_PUSH(&files) = (struct granted_file){grant->path, take_fd(&fd), NULL};
    }
    return files;
}

static bool was_replaced(const struct granted_file *file, int fd)
{
    struct stat now;
    struct stat before;
    return fstat(fd, &now) == 0 && S_ISREG(now.st_mode) &&
           (fstat(file->original, &before) < 0 || before.st_ino != now.st_ino ||
            before.st_dev != now.st_dev);
}

/* Mounts the new file in a private directory, and covers its name with a symlink to there. */
static void regrant(const struct init *sandbox, struct granted_file *file, int fd)
{
    if (file->copy && umount2(file->copy, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        (void)unlink(file->copy);
    free(file->copy);
    uint32_t random = 0;
    (void)!getrandom(&random, sizeof(random), GRND_INSECURE);
    file->copy = xasprintf("%s/.bpfsbx-%08x-%.200s",
                           sandbox->host_temps.items[sandbox->host_temps.count - 1].path, random,
                           path_name(file->path));
    const char *link = path_name(file->copy);
    AUTO_CLOSE int place = open(file->copy, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    if (place >= 0 && bind_mount(fd, "", MOUNT_ATTR_RDONLY, place) == 0 &&
        symlinkat(file->copy, sandbox->store, link) == 0)
        (void)bind_mount(sandbox->store, link, MOUNT_ATTR_RDONLY, fd);
}

void regrant_files(const struct init *sandbox, granted_file_list *files)
{
    VECTOR_FOR_EACH (file, files) {
        AUTO_CLOSE int fd = bind_mount_open(AT_FDCWD, file->path);
        if (fd >= 0 && sandbox->host_temps.count && was_replaced(file, fd) &&
            !file_check(sandbox->options.policy, FILE_OP_READ,
                        &(struct file_facts){.path = file->path})
                 .error)
            regrant(sandbox, file, fd);
    }
}
