/* Running the program of --ask-with for one question. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "sandbox/ask/program.h"

enum {
    MAX_QUOTED_BYTES = 200
};

/* An empty PATH would stand for the current directory. */
static int set_search(const string_list *search)
{
    AUTO_BUFFER struct buffer joined = {0};
    VECTOR_FOR_EACH (entry, search)
        buffer_printf(&joined, "%s%s", joined.length ? ":" : "", *entry);
    return joined.length ? setenv("PATH", joined.data, 1) : unsetenv("PATH");
}

/* It starts in / because interpreters load code from the current directory. */
static _Noreturn void become_program(const struct ask_program *program,
                                     const struct account *caller, int input, int errors)
{
    pid_t launcher = getppid();
    struct error error;
    sigset_t none;
    sigemptyset(&none);
    if (setsid() < 0 || dup2(errors, STDERR_FILENO) < 0 || dup2(input, STDIN_FILENO) < 0 ||
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO) < 0 ||
        close_range(STDIO_COUNT, ~0U, 0) < 0 || chdir("/") < 0 || setenv("PWD", "/", 1) < 0 ||
        set_search(&program->search) < 0) {
        error_format_errno(&error, "cannot prepare its process");
    } else if (caller->is_self || account_become(caller, &error) == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != launcher)
            _exit(EXIT_CANNOT_RUN);
        (void)sigprocmask(SIG_SETMASK, &none, NULL);
        execv(program->path, (char *[]){(char *)program->name, NULL});
        error_format_errno(&error, "cannot run %s", program->path);
    }
    (void)dprintf(STDERR_FILENO, "%s", error.text);
    _exit(EXIT_CANNOT_RUN);
}

int ask_run_start(const struct ask_program *program, const struct account *caller, int input,
                  struct ask_run *out)
{
    AUTO_CLOSE int errors = memfd_create("bpfsbx-ask-errors", MFD_CLOEXEC);
    pid_t pid = errors < 0 ? -1 : fork();
    if (pid == 0)
        become_program(program, caller, input, errors);
    if (pid < 0)
        return -1;
    *out = (struct ask_run){pid, take_fd(&errors)};
    return 0;
}

static void forget(struct ask_run *run)
{
    close(run->errors);
    *run = (struct ask_run){0};
}

bool ask_run_collect(const struct ask_program *program, struct ask_run *run,
                     struct ask_outcome *out)
{
    int status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
    if (!run->pid || waitpid(run->pid, &status, WNOHANG) == 0)
        return false;
    char said[MAX_QUOTED_BYTES + 1] = "";
    if (status && pread(run->errors, said, MAX_QUOTED_BYTES, 0) > 0)
        *strchrnul(said, '\n') = '\0';
    forget(run);
    bool has_exited = WIFEXITED(status);
    int number = has_exited ? WEXITSTATUS(status) : WTERMSIG(status);
    *out = (struct ask_outcome){
        .allows = status == 0,
        .is_answer = has_exited && number != EXIT_CANNOT_RUN && number != EXIT_NOT_FOUND,
        .reason = xasprintf("%s %s %d%s%s", program->name,
                            has_exited ? "exited with" : "was ended by signal", number,
                            *said ? ": " : "", said)};
    return true;
}

void ask_run_cancel(struct ask_run *run)
{
    if (!run->pid)
        return;
    /* The process first, which may not have made its group yet. */
    (void)kill(run->pid, SIGKILL);
    (void)kill(-run->pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(run->pid, NULL, 0));
    forget(run);
}
