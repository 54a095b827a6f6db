/*
 * bpfsbx-init, the landlock engine's first process. It starts commands for the launcher, is the
 * broker for their system calls, and ends every task when it ends. It has no capability and a
 * Landlock domain of its own. It never holds a command's arguments or variables, or anything else
 * of the caller's environment.
 */
#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "init/calls.h"
#include "init/loop.h"
#include "init/processes/dumps.h"

static int read_setup(struct init *sandbox, struct error *error)
{
    /* The options' texts stay in its body. */
    static struct message setup;
    bool is_valid = message_receive(INIT_SOCKET, &setup) == 0 && setup.type == INIT_SETUP &&
                    setup.fd_count == 1;
    struct cursor body = fields_open(&setup.body);
    if (is_valid) {
        init_read_options(&body, &sandbox->options);
        sandbox->rules = init_read_rules(&body);
    }
    if (!is_valid || body.overrun || !sandbox->rules)
        return error_set(error, EPROTO, "bpfsbx-init is for bpfsbx to start, with a valid request");
    sandbox->shared = init_map_shared(setup.fds[0]);
    return sandbox->shared ? 0 : error_errno(error, "cannot share memory with the launcher");
}

/*
 * Only init and the launcher can clean up, and without a pid namespace end the tasks. One signal to
 * the launcher's process group must not kill both.
 */
static void leave_process_group(struct init *sandbox)
{
    pid_t group = getpgrp();
    /* With init in another group, a session leader's would not be orphaned, and Ctrl-Z would stop
     * it for good. */
    AUTO_CLOSE int terminal =
        group == getsid(0) ? open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (group && terminal < 0 && setpgid(0, 0) == 0)
        sandbox->group = group;
    sandbox->leaves_group_later = !group && terminal < 0 && !sandbox->options.runs_several;
}

static int set_up(struct init *sandbox, struct error *error)
{
    /* First, before a new descriptor can take the number. */
    sandbox->queues = fcntl(INIT_QUEUES, F_GETFD) < 0 ? -1 : INIT_QUEUES;
    int result = read_setup(sandbox, error);
    if (result < 0)
        return result;
    const struct landlock_mode *mode = &sandbox->options.mode;
    sandbox->conditions = calls_conditions(mode);
    sandbox->holds_dumps = dumps_hold(mode);
    sandbox->proc = open("/proc", O_PATH | O_CLOEXEC);
    sandbox->own_fds = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    if (sandbox->proc < 0 || sandbox->own_fds < 0)
        return error_errno(error, "the landlock engine needs /proc");
    (void)getrlimit(RLIMIT_NOFILE, &sandbox->file_limit);
    rlim_t most = sandbox->file_limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    leave_process_group(sandbox);
    if (prctl(PR_SET_NAME, "bpfsbx-init") < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(error, "cannot set up the sandbox's first process");
    return 0;
}

int main(void)
{
    static struct init sandbox = {.ruleset = -1};
    struct error error;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    /* Or each thread would map an arena of its own, and two of them do so in every start. */
    (void)mallopt(M_ARENA_MAX, 1);
    int result = set_up(&sandbox, &error);
    message_reply(INIT_SOCKET, result, &error, NULL, -1);
    if (result == 0)
        loop_run(&sandbox);
    if (socket_peer(INIT_SOCKET).uid == (uid_t)-1)
        report("%s", error.text);
    return EXIT_REFUSED;
}
