/* Running the program of --ask-with for one question. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "sandbox/ask/program.h"

enum {
    MAX_QUOTED_BYTES = 200
};

int ask_program_find(const char *name, const struct policy *policy, struct outside_program *out,
                     struct error *error)
{
    AUTO_FREE char *label = xasprintf("--ask-with %s", name);
    struct outside_lookup lookup = {label, name,
                                    .advice = "; it takes one program, without arguments"};
    return outside_program_find(&lookup, policy, out, error);
}

int ask_run_start(const struct outside_program *program, const struct account *caller, int input,
                  struct ask_run *out)
{
    AUTO_CLOSE int errors = memfd_create("bpfsbx-ask-errors", MFD_CLOEXEC);
    AUTO_CLOSE int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (errors < 0 || nothing < 0)
        return -1;
    pid_t pid = outside_program_start(program, caller, (char *[]){program->name, NULL},
                                      (int[]){input, nothing, errors});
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

bool ask_run_collect(const struct outside_program *program, struct ask_run *run,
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
    outside_program_kill(run->pid);
    forget(run);
}
