/*
 * bpfsbx-init, the landlock engine's pid 1. It builds the sandbox's mounts, starts commands for the
 * launcher, and answers the system calls that their seccomp filters send it. It stays outside
 * Landlock and seccomp, and every task ends with it. It never holds a command's arguments or
 * variables, or anything else of the caller's environment.
 */
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "engine/landlock/assess.h"
#include "init/capabilities.h"
#include "init/loop.h"
#include "init/view.h"

/*
 * Without root, a pid namespace can be made only from inside a user namespace. This process enters
 * that, clones pid 1 as the launcher's child, and exits. Only the clone returns 0.
 */
static int enter_user_namespace(struct init *sandbox, struct error *error)
{
    if (setns(sandbox->options.user_namespace, CLONE_NEWUSER) < 0)
        return error_errno(error, "cannot enter the sandbox's user namespace");
    long pid = syscall(SYS_clone, CLONE_NEWPID | CLONE_PARENT | CLONE_PARENT_SETTID | SIGCHLD, NULL,
                       &sandbox->shared->init, NULL, NULL);
    if (pid > 0)
        _exit(0);
    return pid < 0 ? error_errno(error, "cannot make the sandbox's pid namespace") : 0;
}

static int build(struct init *sandbox, struct guards *guards, struct error *error)
{
    if (unshare(CLONE_NEWNS | CLONE_NEWIPC) < 0 ||
        capabilities_keep_as_user(sandbox->options.user) < 0)
        return error_errno(error, "cannot make the sandbox's namespaces");
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current)
        return error_errno(error, "cannot find the current directory");
    mode_t mask = umask(0);
    int result = view_build(sandbox, current, error);
    (void)umask(mask);
    if (result == 0)
        result = guards_apply(sandbox, guards, error);
    if (result == 0 && chdir(current) < 0)
        return error_errno(error, "cannot enter %s in the sandbox", current);
    return result;
}

static void note_limits(struct init *sandbox)
{
    /* Each write grant and each watched directory takes a descriptor. */
    (void)getrlimit(RLIMIT_NOFILE, &sandbox->file_limit);
    rlim_t most = sandbox->file_limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    struct rlimit dumps;
    sandbox->holds_dumps = getrlimit(RLIMIT_CORE, &dumps) == 0 && dumps.rlim_cur == 1;
}

static int set_up(struct init *sandbox, struct guards *guards, struct error *error)
{
    /* The layout's texts stay in its body. */
    static struct message setup;
    struct init_options *options = &sandbox->options;
    if (message_receive(INIT_SOCKET, &setup) < 0 ||
        !init_read_setup(&setup, options, &sandbox->layout))
        return error_set(error, EPROTO, "bpfsbx-init is for bpfsbx to start, with a valid request");
    if (!(sandbox->shared = init_map_shared(options->shared, &sandbox->layout)))
        return error_errno(error, "cannot share memory with the launcher");
    int result = options->user_namespace < 0 ? 0 : enter_user_namespace(sandbox, error);
    if (result < 0)
        return result;
    /* Init ends by killing every process that it can see. */
    if (getpid() != 1)
        return error_set(error, EPERM, "the sandbox has no pid namespace of its own");
    sandbox->mediates_sockets = landlock_needs_socket_broker(options->policy, options->abi);
    note_limits(sandbox);
    if ((result = build(sandbox, guards, error)) < 0)
        return result;
    /* A change of user clears the death signal. If the launcher is gone already, so is its socket.
     */
    if (capabilities_reduce(options->user) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return error_errno(error, "cannot set up the sandbox's first process");
    return 0;
}

int main(void)
{
    static struct init sandbox;
    static struct patrol patrol;
    struct error error;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    int result = set_up(&sandbox, &patrol.guards, &error);
    message_reply(INIT_SOCKET, result, &error, NULL, -1);
    if (result == 0)
        loop_run(&sandbox, &patrol);
    if (socket_peer(INIT_SOCKET).uid == (uid_t)-1)
        report("%s", error.text);
    return EXIT_REFUSED;
}
