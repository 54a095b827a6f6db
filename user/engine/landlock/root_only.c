#include "engine/landlock/root_only.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "engine/landlock/bind_mount.h"
#include "engine/privileged/user_namespace.h"

/* These trees are too large to search. The other such files in /proc ask for a capability. */
static const char *const kernel_files[] = {
    "/proc/kpagecgroup", "/proc/kpagecount",   "/proc/kpageflags",    "/proc/pagetypeinfo",
    "/proc/slabinfo",    "/proc/timer_list",   "/proc/tty/driver",    "/proc/vmallocinfo",
    "/proc/vmcore",      "/sys/firmware/acpi", "/sys/firmware/dmi",   "/sys/fs/bpf",
    "/sys/fs/pstore",    "/sys/kernel/debug",  "/sys/kernel/tracing",
};

static void sort_entries(const char *path, string_list *pending, string_list *private)
{
    AUTO_CLOSEDIR DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *name = entry->d_name;
        struct stat status;
        if (entry->d_type == DT_LNK || !strcmp(name, ".") || !strcmp(name, "..") ||
            fstatat(dirfd(directory), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (!(status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH)))
            *VECTOR_PUSH(private) = path_join(path, name);
        else if (S_ISDIR(status.st_mode))
            *VECTOR_PUSH(pending) = path_join(path, name);
    }
}

int root_only_disown_etc(void)
{
    /* The ids that the namespace leaves out, which is all but this one, belong to no one. */
    const unsigned unused_id = UINT32_MAX - 1;
    struct error ignored;
    AUTO_CLOSE int ids = landlock_make_user_namespace(unused_id, unused_id, &ignored);
    AUTO_CLOSE int copy = ids < 0 ? -1 : bind_mount_copy(AT_FDCWD, "/etc", 0);
    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP | MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV,
                                .propagation = MS_PRIVATE,
                                .userns_fd = (unsigned)ids};
    return copy < 0 || mount_setattr(copy, "", AT_EMPTY_PATH | AT_RECURSIVE, &change,
                                     sizeof(change)) < 0
               ? -1
               : take_fd(&copy);
}

string_list root_only_find(bool in_etc)
{
    string_list private = {0};
    AUTO(string_list_free) string_list pending = {0};
    if (in_etc)
        string_list_add(&pending, "/etc");
    while (pending.count) {
        AUTO_FREE char *path = pending.items[--pending.count];
        sort_entries(path, &pending, &private);
    }
    for (size_t i = 0; i < ARRAY_SIZE(kernel_files); i++)
        string_list_add(&private, kernel_files[i]);
    return private;
}
