#include "engine/privileged/pins.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/mounts.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "engine/privileged/bpf_call.h"
#include "programs_id.h"

#define BPF_FILE_SYSTEM "/sys/fs/bpf"
#define LOCK_PATH "/run/bpfsbx.lock"

const char *pins_id(void)
{
    return PROGRAMS_ID;
}

static bool has_type(const char *path, unsigned long magic)
{
    struct statfs status;
    return statfs(path, &status) == 0 && (unsigned long)status.f_type == magic;
}

static int open_directory(const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? error_errno(error, "cannot open %s", path) : fd;
}

int cgroup_tree_open(struct error *error)
{
    if (has_type("/sys/fs/cgroup", CGROUP2_SUPER_MAGIC))
        return open_directory("/sys/fs/cgroup", error);
    AUTO(mounts_free) mount_list mounts = {0};
    (void)mounts_read(&mounts);
    VECTOR_FOR_EACH (mount, &mounts)
        if (!strcmp(mount->type, "cgroup2") && has_type(mount->point, CGROUP2_SUPER_MAGIC))
            return open_directory(mount->point, error);
    return error_set(error, ENOENT,
                     "no cgroup2 file system is mounted; mount one with "
                     "'mount -t cgroup2 none /sys/fs/cgroup'");
}

int pins_lock(struct error *error)
{
    AUTO_CLOSE int fd = open(LOCK_PATH, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return error_errno(error, "cannot lock " LOCK_PATH);
    return take_fd(&fd);
}

/* RENAME_EXCHANGE never leaves the name free, so the user who took it cannot take it again. */
static int replace_pins_root(struct error *error)
{
    char own[] = PINS_ROOT "-XXXXXX";
    if (!mkdtemp(own))
        return error_errno(error, "cannot make a directory in " BPF_FILE_SYSTEM);
    int result = renameat2(AT_FDCWD, own, AT_FDCWD, PINS_ROOT, RENAME_EXCHANGE) < 0
                     ? error_errno(error, PINS_ROOT " is not root's, and cannot be replaced")
                     : 0;
    if (result == 0)
        report("another user had made " PINS_ROOT "; it was moved to %s", own);
    else
        (void)rmdir(own);
    return result;
}

int pins_prepare(struct error *error)
{
    if (!has_type(BPF_FILE_SYSTEM, BPF_FS_MAGIC) &&
        mount("bpf", BPF_FILE_SYSTEM, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0700") < 0)
        return error_errno(error, "cannot mount the BPF file system on " BPF_FILE_SYSTEM);
    if (mkdir(PINS_ROOT, 0700) < 0 && errno != EEXIST)
        return error_errno(error, "cannot make " PINS_ROOT);
    struct stat status;
    if (lstat(PINS_ROOT, &status) < 0 || status.st_uid != 0 || !S_ISDIR(status.st_mode))
        return replace_pins_root(error);
    return 0;
}

void pins_list(int cgroup_tree, string_list *out)
{
    AUTO(string_list_free) string_list cgroups = {0};
    (void)tree_list(AT_FDCWD, PINS_ROOT, out);
    (void)tree_list(cgroup_tree, ".", &cgroups);
    VECTOR_FOR_EACH (name, &cgroups) {
        if (!text_starts_with(*name, CGROUP_PREFIX))
            continue;
        const char *id = *name + strlen(CGROUP_PREFIX);
        AUTO_FREE char *pins = path_join(PINS_ROOT, id);
        if (strspn(id, "0123456789abcdef") == strlen(PROGRAMS_ID) && access(pins, F_OK) < 0)
            string_list_add(out, id);
    }
}

void pins_drop_scopes(const char *id)
{
    AUTO_CLOSE int generation = programs_open_map(id, "generation");
    __u32 zero = 0;
    if (generation >= 0)
        (void)map_update(generation, &zero, &zero, BPF_ANY);
    AUTO_FREE char *host = xasprintf(PINS_ROOT "/%s/" HOST_PINS, id);
    (void)tree_remove(AT_FDCWD, host);
}

int pins_remove(int cgroup_tree, const char *id, struct error *error)
{
    AUTO_FREE char *host = xasprintf(PINS_ROOT "/%s/" HOST_PINS, id);
    if (access(host, F_OK) == 0)
        return error_set(error, EBUSY, "host scopes are in force");
    /* rmdir(2) fails while there is a sandbox, and once it succeeds no sandbox can start. */
    AUTO_FREE char *cgroup = xasprintf(CGROUP_PREFIX "%s", id);
    if (unlinkat(cgroup_tree, cgroup, AT_REMOVEDIR) < 0 && errno != ENOENT)
        return error_errno(error, "cannot remove the cgroup %s", cgroup);
    AUTO_FREE char *pins = path_join(PINS_ROOT, id);
    int result = tree_remove(AT_FDCWD, pins);
    return result < 0 ? error_set(error, -result, "cannot remove %s: %s", pins, strerror(-result))
                      : 0;
}

char *cgroup_of_process(pid_t pid)
{
    AUTO_FREE char *file = xasprintf("/proc/%d/cgroup", pid);
    AUTO_BUFFER struct buffer text = {0};
    /* No cgroup's name can hold a newline. */
    buffer_add_char(&text, '\n');
    const char *line =
        file_read_at(AT_FDCWD, file, 1 << 16, &text) < 0 ? NULL : strstr(text.data, "\n0::/");
    return line ? xstrndup(line + 4, strcspn(line + 4, "\n")) : NULL;
}
