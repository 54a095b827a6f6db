#include "landlock/landlock.h"

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "landlock/abi.h"
#include "landlock/aside.h"
#include "landlock/filter.h"
#include "landlock/notes.h"
#include "landlock/peers.h"
#include "landlock/ruleset.h"
#include "landlock/stand_in.h"
#include "landlock/streams.h"
#include "landlock/warden.h"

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
    layout_free(&sandbox->layout);
    free(sandbox);
}

int landlock_prepare(const struct landlock_options *options, struct landlock **out,
                     struct error *error)
{
    *out = NULL;
    AUTO(release) struct landlock *sandbox = xcalloc(1, sizeof(*sandbox));
    *sandbox = (struct landlock){.options = *options,
                                 .shared = MAP_FAILED,
                                 .notes = {-1, -1},
                                 .original_streams = {-1, -1, -1}};
    if (options->audit)
        return 0;
    int result = streams_check(error);
    if (result < 0)
        return result;
    sandbox->mediates_sockets = options->abi < ABI_UNIX_PATHS || peers_are_named(options->policy) ||
                                streams_hold_network_socket();
    layout_build(options->policy, options->user, &sandbox->layout);
    sandbox->shared_size = sizeof(struct shared_state) + sandbox->layout.guards.count;
    sandbox->shared =
        mmap(NULL, sandbox->shared_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (sandbox->shared == MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sandbox->notes) < 0)
        return error_errno(error, "cannot prepare the landlock engine");
    *out = TAKE_PTR(sandbox);
    return 0;
}

int landlock_enter(struct landlock *sandbox, pid_t launcher, struct error *error)
{
    if (!sandbox)
        return 0;
    int user_namespace = sandbox->options.user_namespace;
    if (user_namespace >= 0 && setns(user_namespace, CLONE_NEWUSER) < 0)
        return error_errno(error, "cannot enter the sandbox's user namespace");
    if (unshare(CLONE_NEWPID) < 0)
        return error_errno(error, "cannot make the sandbox's pid namespace");
    int link[2];
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != launcher ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) < 0)
        return error_errno(error, "cannot tie the sandbox to its launcher");
    pid_t warden = fork();
    if (warden < 0)
        return error_errno(error, "cannot start the sandbox's first process");
    if (warden > 0)
        stand_in_run(warden, link[0]);
    close_fd(&link[0]);
    return warden_start(sandbox, link[1], error);
}

int landlock_seal(struct landlock *sandbox, struct error *error)
{
    if (!sandbox)
        return 0;
    /* Until exec this memory belongs to the host's namespace, where the warden has no rights. */
    if (sandbox->options.user_namespace >= 0)
        (void)prctl(PR_SET_DUMPABLE, 1);
    int result = ruleset_enforce(sandbox, error);
    AUTO_CLOSE int listener = result < 0 ? result : filter_install(sandbox, error);
    return listener < 0 ? listener : warden_await(sandbox, listener, error);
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
