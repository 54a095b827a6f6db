#include "sandbox/notices.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "sandbox/program.h"

/* The sandbox may hide the program, so it is looked for from outside. */
void notices_of_program(const struct run_options *options, char *const *environment,
                        struct exit_event end, struct error *error)
{
    while (*environment && !text_starts_with(*environment, "PATH="))
        environment++;
    struct error ignored;
    AUTO_FREE char *path =
        account_assume(options->user, &ignored) == 0
            ? program_find(options->command[0], *environment ? strchr(*environment, '=') + 1 : NULL)
            : NULL;
    if (path && end.reason == REASON_EXITED && !options->quiet)
        program_report_privileges(path);
    if (path && end.reason == REASON_ERROR && !options->audit &&
        (end.status == EXIT_CANNOT_RUN || end.status == EXIT_NOT_FOUND))
        program_explain_refusal(options->policy, path, error);
    account_resume(options->user);
}

void notices_of_limits(const struct run_options *options, const struct limit_counts *outcome)
{
    if (outcome->memory_kills)
        report("the memory limit was reached, and %" PRIu64 " process%s killed",
               outcome->memory_kills, outcome->memory_kills == 1 ? " was" : "es were");
    if (outcome->refused_forks && !options->quiet)
        report("the pids limit refused %" PRIu64 " new process%s", outcome->refused_forks,
               outcome->refused_forks == 1 ? "" : "es");
}

struct git_watch *notices_watch_repository(const struct run_options *options)
{
    struct error ignored;
    struct git_watch *watch =
        account_assume(options->user, &ignored) == 0 ? git_watch_start(options->policy) : NULL;
    account_resume(options->user);
    return watch;
}

/* Even with --quiet, since the user's next git command would run the task's code. */
void notices_of_repository(struct launcher *launcher, struct git_watch *watch)
{
    struct error ignored;
    if (!watch || account_assume(launcher->options->user, &ignored) < 0)
        return;
    AUTO(git_warnings_free) git_warnings warnings = git_watch_finish(watch);
    account_resume(launcher->options->user);
    VECTOR_FOR_EACH (warning, &warnings) {
        report("warning: %s", warning->message);
        event_sink_warning(
            &launcher->sink,
            &(struct warning_event){"nested-repository", warning->target, warning->message});
    }
}

/* Only where it can matter, since agents read all that a command prints. */
void notices_of_landlock(const struct launcher *launcher, bool is_new, const struct exit_event *end)
{
    const struct run_options *options = launcher->options;
    if (options->audit)
        report("files were not audited: the landlock engine sees only the network. 'bpfsbx doctor' "
               "shows how to get the bpf engine");
    else if (options->fail_on_denial && !end->status)
        report("--fail-on-denial counted no files: the landlock engine refuses them without "
               "logging them. 'bpfsbx doctor' shows how to get the bpf engine");
    else if (end->status || (is_new && options->engine == KIND_AUTO))
        report("this ran on the landlock engine, which refuses files without logging them. 'bpfsbx "
               "doctor' shows how to get the bpf engine");
}
