#include "sandbox/spawn.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "engine/bpf/support.h"
#include "sandbox/kept_fds.h"
#include "sandbox/program.h"

/* What the child sends back in place of becoming the command. */
struct failure {
    int status;
    bool is_inert;
    struct error error;
};

/* Hooks can attach and do nothing, so each run has both kinds refuse something first. */
static bool hooks_refuse(enum engine_kind kind)
{
    AUTO_CLOSE int root = kind == KIND_BPF ? open("/", O_RDONLY | O_CLOEXEC) : -1;
    if (kind == KIND_BPF && (root >= 0 || errno != CANARY_ERRNO))
        return false;
    /* Connecting a UDP socket sends nothing. */
    struct sockaddr_in canary = {
        .sin_family = AF_INET, .sin_port = htons(9), .sin_addr = {htonl(CANARY_ADDRESS)}};
    AUTO_CLOSE int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return connect(probe, (void *)&canary, sizeof(canary)) < 0 && errno == CANARY_ERRNO;
}

static int drop_privileges(const struct spawn_options *options, pid_t launcher, struct error *error)
{
    int result = landlock_enter(options->landlock, launcher, error);
    if (result < 0 || (result = account_become(options->user, error)) < 0)
        return result;
    /* A change of user clears the death signal, so it comes afterwards. */
    if ((!options->landlock && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != launcher)) ||
        kept_fds_close_others(options->fds) < 0)
        return error_errno(error, "cannot prepare the command's process");
    return landlock_seal(options->landlock, error);
}

static void become_command(const struct spawn_options *options, enum engine_kind kind,
                           pid_t launcher, struct failure *failure)
{
    failure->status = EXIT_REFUSED;
    failure->is_inert = !hooks_refuse(kind);
    if (failure->is_inert || drop_privileges(options, launcher, &failure->error) < 0)
        return;
    if (options->ignores_children)
        (void)signal(SIGCHLD, SIG_IGN);
    (void)sigprocmask(SIG_SETMASK, options->signal_mask, NULL);

    environ = (char **)options->environment;
    const char *name = options->command[0];
    AUTO_FREE char *program = program_find(name, getenv("PATH"));
    if (program)
        execvp(program, options->command);
    bool exists = program && (errno != ENOENT || access(program, F_OK) == 0);
    failure->status = exists ? EXIT_CANNOT_RUN : EXIT_NOT_FOUND;
    if (exists)
        error_format_errno(&failure->error, "cannot run %s", program);
    else
        error_format(&failure->error, "%s: command not found", name);
}

pid_t spawn_command(struct helper *helper, const struct spawn_options *options, int *status,
                    struct error *error)
{
    *status = EXIT_REFUSED;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    struct failure failure = {0};
    pid_t launcher = getpid();
    pid_t pid = helper->methods->fork(helper, options->landlock != NULL, error);
    if (pid < 0)
        return pid;
    if (pid == 0) {
        become_command(options, helper->kind, launcher, &failure);
        (void)file_write_all(writer, &failure, sizeof(failure));
        _exit(failure.status);
    }

    close_fd(&writer);
    landlock_started(options->landlock);
    if (TEMP_FAILURE_RETRY(read(reader, &failure, sizeof(failure))) != sizeof(failure))
        return pid;
    (void)waitpid(pid, NULL, 0);
    *status = failure.status;
    return failure.is_inert ? support_explain_inert(error)
                            : error_set(error, ENOEXEC, "%s", failure.error.text);
}
