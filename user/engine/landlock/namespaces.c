#include "engine/landlock/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "base/account.h"
#include "base/file.h"

enum {
    STACK_BYTES = 256 << 10
};

struct child {
    int flags; /* clone(2)'s, for the namespaces */
    uid_t uid; /* the caller's, which the child cannot ask for until it is mapped */
    gid_t gid;
    child_function *run;
    void *context;
    struct error *error;
    int result;
};

static int map_id(const char *file, unsigned id)
{
    char line[32];
    (void)snprintf(line, sizeof(line), "%u %u 1", id, id);
    return file_write_at(AT_FDCWD, file, line);
}

static int map_ids(const struct child *child)
{
    int result = file_write_at(AT_FDCWD, "/proc/self/setgroups", "deny");
    if (result == 0)
        result = map_id("/proc/self/uid_map", child->uid);
    if (result == 0)
        result = map_id("/proc/self/gid_map", child->gid);
    return result < 0 ? error_set(child->error, -result, "cannot map ids in a user namespace: %s",
                                  strerror(-result))
                      : 0;
}

static int settle_in(const struct child *child)
{
    if (child->flags & CLONE_NEWUSER)
        return map_ids(child);
    /* With a new user namespace the kernel does this itself. */
    if (child->flags && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return error_errno(child->error, "cannot keep the sandbox's mounts from the host");
    return 0;
}

static int child_main(void *argument)
{
    struct child *child = argument;
    int result = settle_in(child);
    child->result = result < 0 ? result : child->run(child->context, child->error);
    _exit(0);
}

pid_t namespaces_spawn(bool wants_namespaces, child_function *run, void *context,
                       struct error *error)
{
    struct child child = {
        .uid = geteuid(), .gid = getegid(), .run = run, .context = context, .error = error};
    if (wants_namespaces)
        child.flags = CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC |
                      (child.uid == 0 && account_is_privileged() ? 0 : CLONE_NEWUSER);
    static _Alignas(16) char stack[STACK_BYTES];
    /* Copying the launcher's page tables only to exec(2) would slow every start. */
    pid_t pid = clone(child_main, stack + sizeof(stack),
                      child.flags | CLONE_VM | CLONE_VFORK | SIGCHLD, &child);
    if (pid < 0 && wants_namespaces && errno == ENOSPC)
        return error_set(error, ENOSPC, "cannot make namespaces: a limit in /proc/sys/user is met");
    if (pid < 0)
        return error_errno(error, "cannot make %s", wants_namespaces ? "namespaces" : "a process");
    if (child.result == 0)
        return pid;
    (void)waitpid(pid, NULL, 0);
    return child.result;
}
