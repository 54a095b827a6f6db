#include "landlock/root_only.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"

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

string_list root_only_find(void)
{
    string_list private = {0};
    AUTO(string_list_free) string_list pending = {0};
    string_list_add(&pending, "/etc");
    while (pending.count) {
        AUTO_FREE char *path = pending.items[--pending.count];
        sort_entries(path, &pending, &private);
    }
    for (size_t i = 0; i < ARRAY_SIZE(kernel_files); i++)
        string_list_add(&private, kernel_files[i]);
    return private;
}
