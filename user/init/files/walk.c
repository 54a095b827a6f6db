/* The kernel would take /proc/self for init, and would follow the links in init's /proc/PID. */
#include "init/files/walk.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>

#include "init/files/descriptor.h"
#include "init/files/proc.h"
#include "log/causes.h"
#include "log/probe.h"

#define RESOLVE_SCOPED (RESOLVE_BENEATH | RESOLVE_IN_ROOT)

enum {
    MAX_SYMLINKS = 40,
    WALK_GOES_ON = 1,
};

struct walk {
    const struct caller *caller;
    uint64_t resolve;
    int base;
    int at;    /* the directory that has been reached */
    int depth; /* of that below the base */
    int symlinks;
    char *text;       /* owns `rest` */
    const char *rest; /* what is still to be resolved */
};

static void walk_free(struct walk *walk)
{
    close_fd(&walk->at);
    free(walk->text);
}

int walk_open(int directory, const char *path, int flags, uint64_t resolve)
{
    struct open_how how = {.flags = (unsigned)(flags | O_PATH | O_CLOEXEC), .resolve = resolve};
    int fd = (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
    return fd < 0 ? -errno : fd;
}

/* Goes on with this text, which it takes, from the root if that is absolute. */
static int restart(struct walk *walk, char *text)
{
    free(walk->text);
    walk->rest = walk->text = text;
    bool is_absolute = *text == '/';
    if (!is_absolute && walk->at >= 0)
        return WALK_GOES_ON;
    if (is_absolute && walk->resolve & RESOLVE_BENEATH)
        return -EXDEV;
    AUTO_CLOSE int before = take_fd(&walk->at);
    walk->depth = 0;
    walk->at = is_absolute && !(walk->resolve & RESOLVE_IN_ROOT)
                   ? open("/", O_PATH | O_CLOEXEC)
                   : fcntl(walk->base, F_DUPFD_CLOEXEC, 0);
    if (walk->at < 0)
        return -errno;
    bool is_bound = before >= 0 && walk->resolve & RESOLVE_NO_XDEV;
    return is_bound && !descriptors_share_mount(before, walk->at) ? -EXDEV : WALK_GOES_ON;
}

static int refuse_outsider(const struct caller *caller, pid_t pid)
{
    AUTO_FREE char *target = xasprintf("pid:%d", pid);
    AUTO_FREE char *name = caller_name(caller);
    return caller_decide(caller,
                         (struct decision){.op = OP_PTRACE,
                                           .target = target,
                                           .reason = CAUSE_TEXT_PROCESS,
                                           .is_probe = is_process_lister(name)},
                         EACCES);
}

/* Outside /proc the broker cannot tell whose link it is, and so cannot follow it even in an audit.
 */
static int refuse_other_procfs(const struct caller *caller, const char *path)
{
    (void)caller_decide(
        caller, (struct decision){.op = OP_READ, .target = path, .reason = CAUSE_TEXT_KERNEL_FILES},
        EACCES);
    return -EACCES;
}

/* Replaces the link by what it leads to. The kernel jumps there, whatever the link's text says. */
static int follow_magic(struct walk *walk, const char *name, enum proc_owner owner, pid_t pid,
                        struct lookup *link)
{
    if (owner == PROC_OF_ENDED)
        return -ENOENT;
    int result = owner == PROC_OF_MEMBER ? 0 : refuse_outsider(walk->caller, pid);
    if (result < 0 || owner == PROC_OF_INIT)
        return -EACCES;
    close_fd(&link->object);
    link->object = walk_open(walk->at, name, 0, walk->resolve);
    if (link->object < 0)
        return link->object;
    return fstat(link->object, &link->status) < 0 ? -errno : 0;
}

static int restart_at_self(struct walk *walk, bool is_thread)
{
    pid_t process = caller_process(walk->caller);
    return restart(walk, is_thread
                             ? xasprintf("%d/task/%d%s", process, walk->caller->thread, walk->rest)
                             : xasprintf("%d%s", process, walk->rest));
}

/* Gives WALK_GOES_ON with the link's text in place, or 0 with the link replaced by its object. */
static int follow(struct walk *walk, const char *name, bool is_last, struct lookup *link)
{
    if (++walk->symlinks > MAX_SYMLINKS || walk->resolve & RESOLVE_NO_SYMLINKS)
        return -ELOOP;
    if (descriptor_file_system(link->object, &link->status) == PROC_SUPER_MAGIC) {
        const struct init *sandbox = walk->caller->sandbox;
        AUTO_FREE char *path = NULL;
        pid_t pid = 0;
        enum proc_owner owner = descriptor_path(sandbox, link->object, &link->status, &path) && path
                                    ? proc_owner_of(sandbox, path, &link->status, &pid)
                                    : PROC_ELSEWHERE;
        if (owner == PROC_ELSEWHERE)
            return refuse_other_procfs(walk->caller, path ?: name);
        if (owner != PROC_OF_NO_PROCESS)
            return follow_magic(walk, name, owner, pid, link);
        if (!strcmp(path, "/proc/self") || !strcmp(path, "/proc/thread-self"))
            return restart_at_self(walk, *name == 't');
    } else if (is_last && link->status.st_uid != geteuid()) {
        /* The kernel applies fs.protected_symlinks before it sees that it may not follow. */
        AUTO_CLOSE int refusal = walk_open(walk->at, name, 0, RESOLVE_NO_SYMLINKS);
        if (refusal == -EACCES)
            return refusal;
    }
    char target[PATH_MAX];
    ssize_t length = readlinkat(link->object, "", target, sizeof(target));
    if (length <= 0)
        return length < 0 ? -errno : -ENOENT;
    return restart(walk, xasprintf("%.*s%s", (int)length, target, walk->rest));
}

static int open_part(struct walk *walk, const char *name, struct lookup *out)
{
    bool goes_up = !strcmp(name, "..");
    bool leaves_base = goes_up && walk->depth == 0 && walk->resolve & RESOLVE_SCOPED;
    if (leaves_base)
        name = ".";
    out->object = walk_open(walk->at, name, O_NOFOLLOW, walk->resolve & RESOLVE_NO_XDEV);
    if (out->object < 0)
        return take_fd(&out->object);
    if (leaves_base && walk->resolve & RESOLVE_BENEATH)
        return -EXDEV;
    if (fstat(out->object, &out->status) < 0)
        return -errno;
    if (strcmp(name, ".") != 0 && !S_ISLNK(out->status.st_mode))
        walk->depth += goes_up ? -1 : 1;
    return 0;
}

static int step(struct walk *walk, unsigned flags, struct lookup *out)
{
    const char *start = walk->rest + strspn(walk->rest, "/");
    size_t length = strcspn(start, "/");
    AUTO_FREE char *name = length ? xstrndup(start, length) : xstrdup(".");
    walk->rest = start + length;
    bool is_last = !walk->rest[strspn(walk->rest, "/")];
    bool has_slash = *walk->rest;
    bool names_place = is_last && flags & LOOKUP_PARENT;
    bool follows =
        names_place ? flags & LOOKUP_FOLLOW && !has_slash : has_slash || flags & LOOKUP_FOLLOW;

    close_fd(&out->object);
    int result = open_part(walk, name, out);
    bool is_left_to_caller = result == -ENOENT || (result == -ENAMETOOLONG && flags & LOOKUP_LATER);
    if (result < 0 && !(names_place && is_left_to_caller))
        return result;
    bool is_link = result == 0 && follows && S_ISLNK(out->status.st_mode);
    if (is_link && (result = follow(walk, name, is_last, out)) != 0)
        return result;
    if (!names_place && has_slash && !S_ISDIR(out->status.st_mode))
        return -ENOTDIR;
    if (!is_last) {
        close_fd(&walk->at);
        walk->at = take_fd(&out->object);
        return WALK_GOES_ON;
    }
    if (!is_link) {
        out->parent = take_fd(&walk->at);
        out->name = xasprintf("%s%s", name, has_slash ? "/" : "");
    }
    return 0;
}

int walk_path(const struct caller *caller, int base, const char *path, unsigned flags,
              uint64_t resolve, struct lookup *out)
{
    AUTO(walk_free)
    struct walk walk = {.caller = caller, .resolve = resolve, .base = base, .at = -1};
    int result = restart(&walk, xstrdup(path));
    while (result == WALK_GOES_ON)
        result = step(&walk, flags, out);
    return result;
}
