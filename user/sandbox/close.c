/* Closing a sandbox, and telling the log and the user how the run ended. */
#include "base/exit_status.h"
#include "base/file.h"
#include "engine/privileged/clean_up.h"
#include "ipc/message.h"
#include "sandbox/control.h"
#include "sandbox/last_report.h"
#include "sandbox/notices.h"

/* A shell whose child was killed exits with the status that the child would have had. */
static bool was_out_of_memory(const struct exit_event *end, const struct limit_counts *counts)
{
    return counts->memory_kills && end->status == exit_status_of(W_EXITCODE(0, SIGKILL)) &&
           (end->reason == REASON_SIGNAL || end->reason == REASON_EXITED);
}

static void end_tasks(struct sandbox *sandbox, struct exit_event *end)
{
    const struct sandbox_options *options = sandbox->options;
    struct limit_counts counts = engine_close(&sandbox->engine);
    report_release_terminal();
    if (end->reason == REASON_TIMEOUT && !options->request->spawner)
        report("the command reached its time limit and was ended");
    if (end->error)
        report("%s", end->error);
    if (was_out_of_memory(end, &counts))
        end->reason = REASON_MEMORY;
    event_sink_stop_gateway(&sandbox->sink, 0);
    questions_close(sandbox);

    /* If the helper died, the next run clears up: only a helper knows what came from outside. */
    const char *run_directory = options->request->run_directory;
    if (counts.has_other_tmp)
        clean_up_run_directory(run_directory);
    if (!options->quiet && access(run_directory, F_OK) == 0)
        report("kept %s, which may hold files that the command did not make", run_directory);
    notices_of_limits(sandbox, &counts);
    notices_of_repository(sandbox);
}

static void end_snapshot(struct sandbox *sandbox)
{
    const struct sandbox_options *options = sandbox->options;
    struct recorder *recorder = TAKE_PTR(sandbox->sink.recorder);
    struct error error;
    if (!recorder)
        return;
    if (account_assume(options->user, &error) < 0)
        report("%s", error.text);
    else if (sandbox->is_open)
        recorder_end(recorder, options->quiet);
    else
        recorder_discard(recorder);
    account_resume(options->user);
}

static void summarize(const struct sandbox *sandbox, const struct exit_event *end,
                      bool fails_for_denials)
{
    if (end->reason == REASON_EXITED && end->status && !fails_for_denials)
        notices_of_privileges(sandbox);
    logger_print_summary(sandbox->sink.logger);
    answers_print(&sandbox->questions.answers);
    if (fails_for_denials)
        report("the command succeeded; the status is %d for --fail-on-denial", end->status);
}

static void read_reports(const struct sandbox *sandbox, struct buffer *out)
{
    int reports = sandbox->options->reports;
    if (reports > 0 && lseek(reports, 0, SEEK_SET) == 0)
        (void)file_read_fd(reports, MESSAGE_MAX_BYTES / 2, out);
}

/* Denials alone leave no file behind, since each command has listed its own. */
static void keep_unread_reports(const struct sandbox *sandbox)
{
    if (sandbox->killer >= 0 || !(sandbox->has_warned || sandbox->questions.answers.allows.count))
        return;
    AUTO_BUFFER struct buffer text = {0};
    read_reports(sandbox, &text);
    if (text.length)
        last_report_keep(sandbox->options->name, &text);
}

static void answer_killer(struct sandbox *sandbox)
{
    if (sandbox->killer < 0)
        return;
    AUTO_BUFFER struct buffer text = {0};
    read_reports(sandbox, &text);
    control_reply_unversioned(sandbox->killer, 0, buffer_text(&text));
    close_fd(&sandbox->killer);
}

static void sandbox_free(struct sandbox *sandbox)
{
    event_sink_free(&sandbox->sink);
    questions_free(&sandbox->questions);
    string_list_free(&sandbox->gaps);
    string_list_free(&sandbox->added);
    if (sandbox->updated)
        policy_free(sandbox->updated);
    free(sandbox->updated);
    free(sandbox->search_path);
    close_fd(&sandbox->signals);
    close_fd(&sandbox->spawner);
    close_fd(&sandbox->log);
    free(sandbox);
}

int sandbox_close(struct sandbox *sandbox, struct exit_event end)
{
    close_fd(&sandbox->control);
    close_fd(&sandbox->named);
    end_tasks(sandbox, &end);
    end_snapshot(sandbox);
    jobs_close(&sandbox->jobs, &end);
    bool fails_for_denials =
        sandbox->options->fail_on_denial && !end.status && logger_has_denials(sandbox->sink.logger);
    if (fails_for_denials)
        end.status = EXIT_HAD_DENIALS;
    event_sink_end(&sandbox->sink, &end);
    /* A terminal can block the summary, and `kill` should not wait for that. */
    if (sandbox->options->reports <= 0)
        answer_killer(sandbox);
    if (!sandbox->options->quiet)
        summarize(sandbox, &end, fails_for_denials);
    keep_unread_reports(sandbox);
    answer_killer(sandbox);
    sandbox_free(sandbox);
    return end.status;
}
