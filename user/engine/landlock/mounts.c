/* The places that a sandbox gets anew. */
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/tree.h"
#include "engine/landlock/bind_mount.h"
#include "init/view.h"

#define PLAIN (MS_NOSUID | MS_NODEV)

enum {
    PASSAGE_MODE = 0111
};

/* The store lies where the new /proc will cover it. */
static int make_store(struct init *sandbox)
{
    if (mount("bpfsbx", "/proc", "tmpfs", PLAIN, "mode=700") < 0)
        return -1;
    sandbox->store = bind_mount_open(AT_FDCWD, "/proc");
    if (sandbox->store < 0 || mkdirat(sandbox->store, STORE_DIRECTORY_MASK, 0) < 0)
        return -1;
    return mknodat(sandbox->store, STORE_FILE_MASK, S_IFREG, 0);
}

/* Landlock asks for a rule on the queues' file system even where no path shows it. */
static int mount_queues(const struct init *sandbox)
{
    if (mount("mqueue", "/dev/mqueue", "mqueue", PLAIN, NULL) == 0 || errno == ENODEV)
        return 0;
    if (errno != ENOENT || mkdirat(sandbox->store, STORE_QUEUES, 0700) < 0)
        return -1;
    return mount("mqueue", "/proc/" STORE_QUEUES, "mqueue", PLAIN, NULL) < 0 && errno != ENODEV ? -1
                                                                                                : 0;
}

static int mount_processes(const struct init *sandbox, unsigned long host_flags)
{
    /* A user namespace may not change how access times are kept. */
    unsigned long flags = PLAIN | MS_NOEXEC | (host_flags & ST_NODIRATIME ? MS_NODIRATIME : 0) |
                          (host_flags & ST_NOATIME    ? MS_NOATIME
                           : host_flags & ST_RELATIME ? MS_RELATIME
                                                      : MS_STRICTATIME);
    /* Uid 0 owns the kernel's settings there, and could change even their modes for everyone. */
    if (mount("proc", "/proc", "proc", flags | (sandbox->options.user->uid ? 0 : MS_RDONLY), NULL) <
        0)
        return -1;
    AUTO_CLOSE int keys = bind_mount_open(AT_FDCWD, "/proc/keys");
    return keys < 0 ? 0 : bind_mount(sandbox->store, STORE_FILE_MASK, MOUNT_ATTR_RDONLY, keys);
}

static int mount_terminals(void)
{
    if (mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666,mode=600") < 0)
        return errno == ENOENT ? 0 : -1;
    AUTO_CLOSE int master = bind_mount_open(AT_FDCWD, "/dev/ptmx");
    return master < 0 ? 0 : bind_mount(AT_FDCWD, "/dev/pts/ptmx", 0, master);
}

/* Makes something at the path for a mount to cover, in directories that lead only there. */
static int make_place(int top, const char *below, bool is_directory)
{
    if (is_directory)
        return tree_make(top, below, PASSAGE_MODE);
    AUTO_FREE char *above = path_parent(below);
    AUTO_CLOSE int parent = tree_make(top, *above ? above : ".", PASSAGE_MODE);
    if (parent < 0 || mknodat(parent, path_name(below), S_IFREG, 0) < 0)
        return -1;
    return bind_mount_open(parent, path_name(below));
}

static int carry_over(int host, int own, const char *below)
{
    AUTO_CLOSE int source = bind_mount_open(host, below);
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0)
        return view_is_out_of_reach(errno) ? 0 : -1;
    /* The private directory's rights reach all within it, and no mount stops a write to a pipe. */
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return 0;
    AUTO_CLOSE int place = make_place(own, below, S_ISDIR(status.st_mode));
    return place < 0 || (bind_mount(source, "", 0, place) < 0 && errno != ENOENT) ? -1 : 0;
}

static int carry_grants_over(const struct layout *layout, const struct covered *host, int own,
                             struct error *error)
{
    const char *last = NULL;
    VECTOR_FOR_EACH (grant, &layout->grants) {
        const char *below = path_below(host->path, grant->path);
        if (!below || !*below || (last && path_covers(last, grant->path)))
            continue;
        last = grant->path;
        if (carry_over(host->fd, own, below) < 0)
            return error_errno(error, "cannot mount %s", grant->path);
    }
    return 0;
}

static int make_private(struct init *sandbox, const char *path, const char *current,
                        struct error *error)
{
    struct covered host = {path, tree_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0)};
    if (host.fd < 0)
        return view_is_out_of_reach(errno) ? 0 : error_errno(error, "cannot open %s", path);
    *VECTOR_PUSH(&sandbox->host_temps) = host;
    AUTO_FREE char *name = xasprintf("temp%zu", sandbox->host_temps.count);
    AUTO_CLOSE int own =
        mkdirat(sandbox->store, name, 01777) < 0 ? -1 : bind_mount_copy(sandbox->store, name, 0);
    if (own < 0 || bind_mount_attach(own, host.fd) < 0)
        return error_errno(error, "cannot make a private %s", path);
    int result = carry_grants_over(&sandbox->layout, &host, own, error);
    const char *below = path_below(path, current);
    AUTO_CLOSE int start = below && *below ? tree_make(own, below, PASSAGE_MODE) : -1;
    return result;
}

int view_add_own_places(struct init *sandbox, const char *current, struct error *error)
{
    struct statvfs host_processes;
    if (statvfs("/proc", &host_processes) < 0 || make_store(sandbox) < 0)
        return error_errno(error, "cannot mount a tmpfs for the sandbox");
    if (mount_queues(sandbox) < 0 || mount_terminals() < 0)
        return error_errno(error, "cannot mount /dev/mqueue and /dev/pts for the sandbox");
    if (mount_processes(sandbox, host_processes.f_flag) < 0)
        return error_errno(error, "cannot mount /proc for the sandbox");
    int result = 0;
    VECTOR_FOR_EACH (path, &sandbox->layout.private_directories)
        if (result == 0)
            result = make_private(sandbox, *path, current, error);
    return result;
}
