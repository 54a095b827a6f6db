#include "sandbox/notices.h"

#include <inttypes.h>

#include "base/program_path.h"
#include "sandbox/program.h"
#include "workspace/git/watch.h"

/* The sandbox may hide the program, so these two look for it from outside. */

void notices_explain_failed_exec(const struct sandbox *sandbox, const char *name,
                                 struct error *error)
{
    const struct sandbox_options *options = sandbox->options;
    struct error ignored;
    if (options->audit || account_assume(options->user, &ignored) < 0)
        return;
    AUTO_FREE char *path = program_find_on_path(name, sandbox->search_path);
    if (path)
        program_explain_refusal(sandbox_policy(sandbox), path, error);
    account_resume(options->user);
}

void notices_of_privileges(const struct sandbox *sandbox)
{
    struct error ignored;
    if (!sandbox->program || account_assume(sandbox->options->user, &ignored) < 0)
        return;
    AUTO_FREE char *path = program_find_on_path(sandbox->program, sandbox->search_path);
    if (path)
        program_report_privileges(path);
    account_resume(sandbox->options->user);
}

void notices_of_limits(const struct sandbox *sandbox, const struct limit_counts *counts)
{
    if (counts->memory_kills)
        report("the memory limit was reached, and %" PRIu64 " process%s killed",
               counts->memory_kills, counts->memory_kills == 1 ? " was" : "es were");
    if (counts->refused_forks && !sandbox->options->quiet)
        report("the pids limit refused %" PRIu64 " new process%s", counts->refused_forks,
               counts->refused_forks == 1 ? "" : "es");
}

void notices_watch_repository(struct sandbox *sandbox)
{
    struct error ignored;
    if (account_assume(sandbox->options->user, &ignored) == 0)
        sandbox->git_watch = git_watch_start(sandbox->options->policy);
    account_resume(sandbox->options->user);
}

static void log_warning(struct sandbox *sandbox, const struct git_warning *warning)
{
    event_sink_warning(&sandbox->sink, &(struct warning_event){"nested-repository", warning->target,
                                                               warning->message});
}

void notices_check_repository(struct sandbox *sandbox)
{
    struct error ignored;
    if (!sandbox->git_watch || account_assume(sandbox->options->user, &ignored) < 0)
        return;
    AUTO(git_warnings_free) git_warnings warnings = git_watch_check(sandbox->git_watch);
    account_resume(sandbox->options->user);
    VECTOR_FOR_EACH (warning, &warnings)
        log_warning(sandbox, warning);
}

/* Even with --quiet, since the user's next git command would run the task's code. */
void notices_of_repository(struct sandbox *sandbox)
{
    struct error ignored;
    if (!sandbox->git_watch || account_assume(sandbox->options->user, &ignored) < 0)
        return;
    AUTO(git_warnings_free) git_warnings warnings = git_watch_finish(TAKE_PTR(sandbox->git_watch));
    account_resume(sandbox->options->user);
    VECTOR_FOR_EACH (warning, &warnings) {
        report("warning: %s", warning->message);
        sandbox->has_warned = true;
        log_warning(sandbox, warning);
    }
}
