#include "sandbox/run.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>

#include "base/exit_status.h"
#include "engine/privileged/clean_up.h"
#include "sandbox/control.h"
#include "sandbox/environment.h"
#include "sandbox/kept_fds.h"
#include "sandbox/notices.h"
#include "sandbox/spawn.h"
#include "sandbox/supervise.h"

char *run_directory_name(void)
{
    uint64_t random = 0;
    if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
        random = (uint64_t)getpid();
    return xasprintf(RUN_DIRECTORY_PREFIX "%012" PRIx64, random & 0xffffffffffff);
}

static int open_log(const struct run_options *options, const char *path, struct error *error)
{
    int result = account_assume(options->caller, error);
    if (result == 0)
        result = event_sink_open_log(path, error);
    account_resume(options->caller);
    return result;
}

static int open_helper(struct launcher *launcher, struct error *error)
{
    const struct run_options *options = launcher->options;
    struct slot_record record = {.uid = options->user->uid, .gid = options->user->gid};
    (void)snprintf(record.name, sizeof(record.name), "%s", options->name);
    (void)snprintf(record.run_directory, sizeof(record.run_directory), "%s",
                   options->run_directory);
    return helper_open(options->engine, &record, &launcher->helper, error);
}

static void log_start(struct launcher *launcher)
{
    const struct run_options *options = launcher->options;
    if (launcher->gaps.count)
        *VECTOR_PUSH(&launcher->gaps) = NULL;
    logger_start(launcher->sink.logger,
                 &(struct start_event){.engine = launcher_engine_name(launcher),
                                       .command = options->command,
                                       .workspace = options->policy->workspace,
                                       .home = options->policy->real_home,
                                       .uid = options->user->uid,
                                       .gaps = launcher->gaps.items});
}

static struct exit_event failure(int status, const struct error *error)
{
    return (struct exit_event){status, REASON_ERROR, error->text};
}

static struct exit_event run_command(struct launcher *launcher, struct error *error)
{
    const struct run_options *options = launcher->options;
    const struct gateway_link *gateway = launcher->sink.gateways[0];
    AUTO(string_list_free)
    string_list environment = environment_build(&(struct environment_options){
        .policy = options->policy,
        .user = options->user,
        .sandbox = options->name,
        .audit = options->audit,
        .overrides = gateway ? gateway_variables(gateway) : NULL,
    });
    struct spawn_options spawn = {.command = options->command,
                                  .environment = environment.items,
                                  .user = options->user,
                                  .fds = options->fds,
                                  .landlock = launcher->landlock,
                                  .signal_mask = &launcher->signal_mask,
                                  .ignores_children = launcher->ignores_children};
    if (!options->user->is_self)
        kept_fds_share_pipes(options->fds, options->user->uid);
    int status;
    pid_t command = spawn_command(launcher->helper, &spawn, &status, error);
    kept_fds_release(options->fds);
    report_share_terminal();
    struct exit_event end =
        command > 0 ? supervise(command, launcher, error) : failure(status, error);
    if (end.status)
        notices_of_program(options, environment.items, end, error);
    return end;
}

static void finish(struct launcher *launcher, struct exit_event *end)
{
    struct limit_counts outcome = launcher->helper->methods->close(launcher->helper);
    report_release_terminal();
    if (end->reason == REASON_TIMEOUT)
        report("the command reached its time limit and was ended");
    if (end->error)
        report("%s", end->error);
    /* A shell whose child was killed exits with the status that the child would have had. */
    if (outcome.memory_kills && end->status == exit_status_of(W_EXITCODE(0, SIGKILL)) &&
        (end->reason == REASON_SIGNAL || end->reason == REASON_EXITED))
        end->reason = REASON_MEMORY;
    landlock_finish(TAKE_PTR(launcher->landlock));
    event_sink_stop_gateway(&launcher->sink, 0);
    /* If the helper died, the next run clears up: only a helper knows what came from outside. */
    const char *run_directory = launcher->options->run_directory;
    if (outcome.has_other_tmp)
        clean_up_run_directory(run_directory);
    if (!launcher->options->quiet && access(run_directory, F_OK) == 0)
        report("kept %s, which may hold files that the command did not make", run_directory);
    notices_of_limits(launcher->options, &outcome);
}

static int run_with_helper(struct launcher *launcher)
{
    const struct run_options *options = launcher->options;
    struct error error;
    struct exit_event end = failure(EXIT_REFUSED, &error);
    struct git_watch *watch = NULL;
    const struct helper chosen = *launcher->helper;
    launcher->helper->listener = event_sink_listener(&launcher->sink);
    launcher->signal_mask = supervise_block_signals();
    if ((launcher->control = control_listen(options->name, &error)) >= 0 &&
        launcher_prepare(launcher, &error) == 0 && supervise_set_deadline(launcher, &error) == 0) {
        log_start(launcher);
        watch = notices_watch_repository(options);
        end = run_command(launcher, &error);
    }
    close_fd(&launcher->control);
    finish(launcher, &end);
    notices_of_repository(launcher, watch);
    bool fails_for_denials =
        options->fail_on_denial && !end.status && logger_has_denials(launcher->sink.logger);
    if (fails_for_denials)
        end.status = EXIT_HAD_DENIALS;
    event_sink_end(&launcher->sink, &end);
    if (launcher->killer >= 0)
        message_reply(launcher->killer, 0, NULL, NULL, -1);
    if (options->quiet)
        return end.status;
    logger_print_summary(launcher->sink.logger);
    if (fails_for_denials)
        report("the command succeeded; the status is %d for --fail-on-denial", end.status);
    else if (chosen.kind == KIND_LANDLOCK && end.reason != REASON_ERROR)
        notices_of_landlock(launcher, chosen.is_new, &end);
    return end.status;
}

static void launcher_free(struct launcher *launcher)
{
    event_sink_free(&launcher->sink);
    string_list_free(&launcher->gaps);
    string_list_free(&launcher->added);
    if (launcher->reloaded)
        policy_free(launcher->reloaded);
    free(launcher->reloaded);
    close_fd(&launcher->control);
    close_fd(&launcher->killer);
}

static int refuse(const struct run_options *options, int log, const struct error *error)
{
    report("%s", error->text);
    /* The log's reader may be gone, which must not change the status. */
    (void)signal(SIGPIPE, SIG_IGN);
    struct logger *logger =
        logger_new(&(struct logger_options){.fd = log, .sandbox = options->name});
    struct exit_event end = failure(EXIT_REFUSED, error);
    logger_exit(logger, &end);
    logger_free(logger);
    return end.status;
}

int run_refuse(const struct run_options *options, const struct error *error)
{
    /* Only a policy tells which symlinks to trust, so a path through any is left unopened. */
    const char *path = options->request->log_path;
    struct error ignored;
    AUTO_CLOSE int log = path ? open_log(options, path, &ignored) : -1;
    return refuse(options, log < 0 ? -1 : log, error);
}

int run_sandboxed(const struct run_options *options)
{
    struct launcher launcher = {.options = options,
                                .started = time(NULL),
                                .control = -1,
                                .killer = -1,
                                .ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN};
    struct error error;
    const char *log_path = options->policy->log_path;
    AUTO_CLOSE int log = log_path ? open_log(options, log_path, &error) : -1;
    if (log_path && log < 0)
        return refuse(options, -1, &error);
    if (open_helper(&launcher, &error) < 0)
        return refuse(options, log, &error);
    event_sink_init(&launcher.sink, options->policy,
                    &(struct logger_options){.fd = log,
                                             .sandbox = options->name,
                                             .log_allowed = options->log_allowed,
                                             .audit = options->audit});
    int status = run_with_helper(&launcher);
    launcher_free(&launcher);
    return status;
}
