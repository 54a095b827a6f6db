/* Opening a sandbox: the log, an engine, the private directories, the gateway and the limits. */
#include <inttypes.h>
#include <sys/random.h>

#include "sandbox/ask/answerers.h"
#include "sandbox/control.h"
#include "sandbox/state.h"
#include "workspace/private_home.h"

char *sandbox_name_run_directory(void)
{
    uint64_t random = 0;
    if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
        random = (uint64_t)getpid();
    return xasprintf(RUN_DIRECTORY_PREFIX "%012" PRIx64, random & 0xffffffffffff);
}

static int open_log(const struct sandbox_options *options, const char *path, struct error *error)
{
    int result = account_assume(options->caller, error);
    if (result == 0)
        result = event_sink_open_log(path, error);
    account_resume(options->caller);
    return result;
}

static void refuse(const struct sandbox_options *options, int log, const struct error *error)
{
    report("%s", error->text);
    /* The log's reader may be gone, which must not change the status. */
    (void)signal(SIGPIPE, SIG_IGN);
    struct logger *logger =
        logger_new(&(struct logger_options){.fd = log, .sandbox = options->name});
    logger_exit(logger, &(struct exit_event){EXIT_REFUSED, REASON_ERROR, error->text});
    logger_free(logger);
}

void sandbox_refuse(const struct sandbox_options *options, const struct error *error)
{
    /* Only a policy tells which symlinks to trust, so a path through any is left unopened. */
    const char *path = options->request->log_path;
    struct error ignored;
    AUTO_CLOSE int log = path ? open_log(options, path, &ignored) : -1;
    refuse(options, log < 0 ? -1 : log, error);
}

static int watch_signals(struct sandbox *sandbox, struct error *error)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&signals, faults[i]);
    sigprocmask(SIG_BLOCK, &signals, &sandbox->signal_mask);
    sandbox->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return sandbox->signals < 0 ? error_errno(error, "cannot watch for signals") : 0;
}

/* A rule that cannot be enforced stops the run, or with --best-effort is named. */
static int accept_gap(struct sandbox *sandbox, const char *what, struct error *error)
{
    if (!sandbox->options->best_effort)
        return error_set(error, EOPNOTSUPP, "%s; drop it, or give --best-effort", what);
    report("not enforced: %s", what);
    string_list_add(&sandbox->gaps, what);
    return 0;
}

static int assess(struct sandbox *sandbox, struct error *error)
{
    const struct sandbox_options *options = sandbox->options;
    AUTO(assessment_free) struct assessment assessment = {0};
    int result =
        sandbox->engine.operations->assess(options->policy, options->audit, &assessment, error);
    for (size_t i = 0; result == 0 && i < assessment.unenforceable.count; i++)
        result = accept_gap(sandbox, assessment.unenforceable.items[i], error);
    VECTOR_FOR_EACH (gap, &assessment.gaps)
        string_list_add(&sandbox->gaps, *gap);
    return result;
}

static int prepare_home(const struct sandbox_options *options, struct error *error)
{
    int result = account_assume(options->user, error);
    if (result == 0)
        result = home_prepare(options->policy, options->request->run_directory, error);
    account_resume(options->user);
    return result;
}

static int apply_limits(struct sandbox *sandbox, struct error *error)
{
    AUTO(string_list_free) string_list unenforceable = {0};
    int result = engine_limit(&sandbox->engine, &unenforceable, error);
    for (size_t i = 0; result == 0 && i < unenforceable.count; i++)
        result = accept_gap(sandbox, unenforceable.items[i], error);
    return result;
}

static int take_snapshot(struct sandbox *sandbox, struct error *error)
{
    const struct sandbox_options *options = sandbox->options;
    if (!options->policy->takes_snapshot)
        return 0;
    int terminal = options->callers_stderr > 0 ? options->callers_stderr : STDERR_FILENO;
    int result = account_assume(options->user, error);
    if (result == 0 &&
        !(sandbox->sink.recorder = recorder_begin(options->policy, options->name,
                                                  options->quiet ? -1 : terminal, error)))
        result = -ECANCELED;
    account_resume(options->user);
    return result;
}

static int prepare(struct sandbox *sandbox, struct error *error)
{
    const struct sandbox_options *options = sandbox->options;
    /* First, so that Ctrl-C still ends a long one. */
    int result = take_snapshot(sandbox, error);
    if (result < 0 || (result = watch_signals(sandbox, error)) < 0 ||
        (result = sandbox->control = control_listen(options->name, error)) < 0 ||
        (options->request->spawner &&
         (result = control_claim_name(options->name, &sandbox->named, error)) < 0) ||
        (result = assess(sandbox, error)) < 0 || (result = answerers_prepare(sandbox, error)) < 0 ||
        (!options->audit && (result = prepare_home(options, error)) < 0) ||
        (result = sandbox_update_gateway(sandbox, options->policy, error)) < 0)
        return result;
    struct gateway_routing routing = event_sink_routing(&sandbox->sink);
    result = sandbox->engine.operations->create(&sandbox->engine, &routing, error);
    return result < 0 ? result : apply_limits(sandbox, error);
}

struct sandbox *sandbox_open(const struct sandbox_options *options)
{
    struct error error;
    const char *log_path = options->policy->log_path;
    AUTO_CLOSE int log = log_path ? open_log(options, log_path, &error) : -1;
    if (log_path && log < 0) {
        refuse(options, -1, &error);
        return NULL;
    }
    struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));
    *sandbox = (struct sandbox){.options = options,
                                .started = time(NULL),
                                .signals = -1,
                                .control = -1,
                                .named = -1,
                                .spawner = -1,
                                .killer = -1,
                                .ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN};
    const struct engine_options engine = {.policy = options->policy,
                                          .user = options->user,
                                          .name = options->name,
                                          .run_directory = options->request->run_directory,
                                          .audit = options->audit,
                                          .explain = options->explain,
                                          .log_allowed = options->log_allowed,
                                          .best_effort = options->best_effort,
                                          .reports_changes = options->policy->takes_snapshot,
                                          .stays = options->request->spawner != NULL,
                                          .listener = event_sink_listener(&sandbox->sink)};
    /* Signals are not blocked yet, so that Ctrl-C ends a password prompt of sudo's. */
    if (engine_open(options->engine, &engine, &sandbox->engine, &error) < 0) {
        refuse(options, log, &error);
        free(sandbox);
        return NULL;
    }
    if (options->detaches)
        (void)setsid();
    sandbox->log = take_fd(&log);
    event_sink_init(&sandbox->sink, options->policy,
                    &(struct logger_options){.fd = sandbox->log,
                                             .sandbox = options->name,
                                             .log_allowed = options->log_allowed,
                                             .audit = options->audit});
    sandbox->is_open = prepare(sandbox, &error) == 0;
    if (sandbox->is_open)
        return sandbox;
    (void)sandbox_close(sandbox, (struct exit_event){EXIT_REFUSED, REASON_ERROR, error.text});
    return NULL;
}

enum engine_kind sandbox_engine(const struct sandbox *sandbox)
{
    return sandbox->engine.operations == engine_operations_of(KIND_BPF) ? KIND_BPF : KIND_LANDLOCK;
}
