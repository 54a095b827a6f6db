#include "engine/landlock/landlock.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/exit_status.h"
#include "engine/landlock/abi.h"
#include "engine/landlock/notes.h"
#include "engine/landlock/streams.h"
#include "init/aside.h"
#include "init/filter.h"
#include "init/init.h"
#include "init/peers.h"
#include "init/ruleset.h"

static void release(struct landlock **handle)
{
    struct landlock *sandbox = *handle;
    if (!sandbox)
        return;
    if (sandbox->shared != MAP_FAILED)
        (void)munmap(sandbox->shared, sandbox->shared_size);
    close_fd(&sandbox->options.user_namespace);
    close_fd(&sandbox->notes[0]);
    close_fd(&sandbox->notes[1]);
    close_fd(&sandbox->link[0]);
    close_fd(&sandbox->link[1]);
    layout_free(&sandbox->layout);
    free(sandbox);
}

int landlock_prepare(const struct landlock_options *options, struct landlock **out,
                     struct error *error)
{
    *out = NULL;
    AUTO(release) struct landlock *sandbox = xcalloc(1, sizeof(*sandbox));
    *sandbox = (struct landlock){
        .options = *options, .shared = MAP_FAILED, .notes = {-1, -1}, .link = {-1, -1}};
    if (options->audit)
        return 0;
    int result = streams_check(&options->fds, error);
    if (result < 0)
        return result;
    sandbox->mediates_sockets = options->abi < ABI_UNIX_PATHS || peers_are_named(options->policy) ||
                                streams_hold_network_socket(&options->fds);
    layout_build(options->policy, options->user, &sandbox->layout);
    sandbox->shared_size = sizeof(struct shared_state) + sandbox->layout.guards.count;
    sandbox->shared =
        mmap(NULL, sandbox->shared_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (sandbox->shared == MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sandbox->notes) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sandbox->link) < 0)
        return error_errno(error, "cannot prepare the landlock engine");
    sandbox->shared->command_status = -1;
    *out = TAKE_PTR(sandbox);
    return 0;
}

static bool needs_go_between(const struct landlock *sandbox)
{
    return sandbox->options.user_namespace >= 0;
}

unsigned landlock_own_tasks(const struct landlock *sandbox)
{
    const unsigned init_and_its_thread = 2;
    return sandbox ? init_and_its_thread + needs_go_between(sandbox) : 0;
}

static _Noreturn void wait_for_init(pid_t init)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGCONT);
    (void)close_range(0, ~0U, 0);
    int status = W_EXITCODE(EXIT_REFUSED, 0);
    while (waitpid(init, &status, WNOHANG) == 0)
        if (sigwaitinfo(&wanted, NULL) == SIGCONT)
            (void)kill(init, SIGCONT);
    _exit(exit_status_of(status));
}

/* Returns 0 only in init. */
static int go_between(const struct landlock *sandbox, pid_t launcher, struct error *error)
{
    if (setns(sandbox->options.user_namespace, CLONE_NEWUSER) < 0)
        return error_errno(error, "cannot enter the sandbox's user namespace");
    if (unshare(CLONE_NEWPID) < 0)
        return error_errno(error, "cannot make the sandbox's pid namespace");
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != launcher)
        return error_errno(error, "cannot tie the sandbox to its launcher");
    pid_t init = fork();
    if (init > 0)
        wait_for_init(init);
    return init ? error_errno(error, "cannot start the sandbox's first process") : 0;
}

int landlock_enter(struct landlock *sandbox, pid_t launcher, struct error *error)
{
    if (!sandbox)
        return 0;
    close_fd(&sandbox->link[0]);
    int result = needs_go_between(sandbox) ? go_between(sandbox, launcher, error) : 0;
    if (result < 0)
        return result;
    /* Init ends by killing all that it can see. */
    if (getpid() != 1)
        return error_set(error, EPERM, "the sandbox has no pid namespace of its own");
    return init_start(sandbox, error);
}

int landlock_seal(struct landlock *sandbox, struct error *error)
{
    if (!sandbox)
        return 0;
    /* Until exec this memory belongs to the host's namespace, where init has no rights. */
    if (sandbox->options.user_namespace >= 0)
        (void)prctl(PR_SET_DUMPABLE, 1);
    int result = ruleset_enforce(sandbox, error);
    AUTO_CLOSE int listener = result < 0 ? result : filter_install(sandbox, error);
    return listener < 0 ? listener : init_await(sandbox, listener, error);
}

int landlock_fd(const struct landlock *sandbox)
{
    return sandbox ? sandbox->notes[0] : -1;
}

int landlock_service(struct landlock *sandbox, struct error *error)
{
    int result = sandbox ? notes_receive(sandbox, error) : 0;
    return result < 0 ? result : 0;
}

static void drain(struct landlock *sandbox)
{
    struct error error;
    for (int result; (result = notes_receive(sandbox, &error));)
        if (result < 0)
            report("%s", error.text);
}

void landlock_finish(struct landlock *sandbox)
{
    if (!sandbox)
        return;
    drain(sandbox);
    if (sandbox->shared->is_sweep_owed) {
        struct error error;
        if (account_assume(sandbox->options.user, &error) < 0 || aside_sweep(sandbox, &error) < 0)
            report("%s", error.text);
        account_resume(sandbox->options.user);
        drain(sandbox);
    }
    release(&sandbox);
}
