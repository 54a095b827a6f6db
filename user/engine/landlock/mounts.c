#include "engine/landlock/mounts.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/path.h"
#include "base/tree.h"
#include "engine/landlock/bind_mount.h"
#include "engine/landlock/private_temp.h"
#include "policy/file_verdict.h"
#include "policy/pattern.h"

#define FILE_MASK "file"
#define DIRECTORY_MASK "directory"

/* One tmpfs holds the masks and the temporary directories. The new /proc then covers it. */
static int make_store(void)
{
    if (mount("bpfsbx", "/proc", "tmpfs", MS_NOSUID | MS_NODEV, "mode=700") < 0)
        return -1;
    AUTO_CLOSE int store = open("/proc", O_PATH | O_CLOEXEC);
    if (store < 0 || mkdirat(store, DIRECTORY_MASK, 0) < 0 ||
        mknodat(store, FILE_MASK, S_IFREG, 0) < 0)
        return -1;
    return take_fd(&store);
}

static int mount_processes(unsigned long host_flags)
{
    /* A user namespace may not change how access times are kept. */
    unsigned long times = (host_flags & ST_NODIRATIME ? MS_NODIRATIME : 0) |
                          (host_flags & ST_NOATIME    ? MS_NOATIME
                           : host_flags & ST_RELATIME ? MS_RELATIME
                                                      : MS_STRICTATIME);
    return mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC | times, NULL);
}

/* Landlock asks for a rule on the queues' file system even where no path shows it. */
static int mount_queues(int *queues)
{
    AUTO_CLOSE int context = fsopen("mqueue", FSOPEN_CLOEXEC);
    if (context < 0)
        return errno == ENODEV ? 0 : -1;
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0 ||
        (*queues = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)) < 0)
        return -1;
    AUTO_CLOSE int place = tree_open(AT_FDCWD, "/dev/mqueue", O_PATH | O_DIRECTORY, 0);
    return place < 0 ? 0 : bind_mount_attach(*queues, place);
}

/* Only what the user could open needs a mask. A symlink's target has rules of its own. */
static int mask(int store, const char *path, const struct account *user, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES
                   ? 0
                   : error_errno(error, "cannot examine %s", path);
    bool is_directory = S_ISDIR(status.st_mode);
    /* access(2) goes by the real uid, and in a user namespace leaves our capabilities out. */
    if (user->is_self && access(path, is_directory ? X_OK : R_OK) < 0 && errno == EACCES)
        return 0;
    AUTO_CLOSE int place = tree_open(AT_FDCWD, path, O_PATH, 0);
    if (place < 0)
        return errno == ELOOP ? 0 : error_errno(error, "cannot open %s", path);
    if (bind_mount(store, is_directory ? DIRECTORY_MASK : FILE_MASK, place, true) < 0)
        return error_errno(error, "cannot mask %s", path);
    return 0;
}

static void find_hidden(const struct policy *policy, string_list *out)
{
    AUTO(string_list_free) string_list names = {0};
    const char *listed = "";
    VECTOR_FOR_EACH (rule, &policy->files) {
        const struct path_pattern *pattern = &rule->pattern;
        if (!(rule->effects & FILE_HIDE))
            continue;
        if (!pattern->name) {
            string_list_add(out, pattern->path);
            continue;
        }
        if (strcmp(listed, pattern->path) != 0) {
            string_list_free(&names);
            (void)tree_list(AT_FDCWD, listed = pattern->path, &names);
        }
        VECTOR_FOR_EACH (name, &names)
            if (glob_matches(pattern->name, *name, strlen(*name)))
                *VECTOR_PUSH(out) = path_join(pattern->path, *name);
    }
}

static int mask_hidden(const struct policy *policy, const struct account *user, int store,
                       struct error *error)
{
    AUTO(string_list_free) string_list hidden = {0};
    find_hidden(policy, &hidden);
    int result = mask(store, "/proc/keys", user, error);
    VECTOR_FOR_EACH (path, &hidden)
        if (result == 0 &&
            file_check(policy, FILE_OP_READ, &(struct file_facts){.path = *path}).error)
            result = mask(store, *path, user, error);
    return result;
}

int mounts_make(const struct policy *policy, const struct account *user, int *queues,
                struct error *error)
{
    struct statvfs host;
    if (statvfs("/proc", &host) < 0)
        return error_errno(error, "cannot examine /proc");
    AUTO_CLOSE int store = policy ? make_store() : -1;
    if (policy && store < 0)
        return error_errno(error, "cannot mount a tmpfs");
    if (mount_processes(host.f_flag) < 0)
        return error_errno(error, "cannot mount a new /proc");
    if (mount_queues(queues) < 0)
        return error_errno(error, "cannot mount the message queues");
    int result = policy ? mask_hidden(policy, user, store, error) : 0;
    return policy && result == 0 ? private_temp_mount(policy, user, store, error) : result;
}
