#include "sandbox/run.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/tree.h"
#include "sandbox/environment.h"
#include "sandbox/home.h"
#include "sandbox/spawn.h"
#include "sandbox/supervise.h"

struct run {
    const struct run_options *options;
    struct keeper *keeper;
    struct journal journal;
    string_list gaps;
    bool ignores_children;
    sigset_t signal_mask;
};

char *run_directory_name(void)
{
    uint64_t random = 0;
    if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
        random = (uint64_t)getpid();
    return xasprintf(RUN_DIRECTORY_PREFIX "%012" PRIx64, random & 0xffffffffffff);
}

static int open_log(const struct run_options *options, struct error *error)
{
    int result = account_assume(options->caller, error);
    if (result == 0)
        result = journal_open_log(options->policy->log_path, error);
    account_resume(options->caller);
    return result;
}

static int open_keeper(struct run *run, struct error *error)
{
    const struct run_options *options = run->options;
    struct slot_record record = {.uid = options->user->uid, .gid = options->user->gid};
    (void)snprintf(record.name, sizeof(record.name), "%s", options->name);
    (void)snprintf(record.run_directory, sizeof(record.run_directory), "%s",
                   options->run_directory);
    if (geteuid() == 0)
        return keeper_open_local(&record, &run->keeper, error);
    int socket = keeper_start_with_sudo(error);
    return socket < 0 ? socket : keeper_open_remote(socket, &record, &run->keeper, error);
}

static int apply_limits(struct run *run, struct error *error)
{
    const struct limits *limits = &run->options->policy->limits;
    const uint64_t values[LIMIT_COUNT] = {[LIMIT_MEMORY] = limits->memory_bytes,
                                          [LIMIT_PIDS] = limits->pids,
                                          [LIMIT_MILLICPUS] = limits->millicpus};
    for (enum cgroup_limit kind = 0; kind < LIMIT_COUNT; kind++) {
        int result =
            values[kind] ? run->keeper->methods->limit(run->keeper, kind, values[kind], error) : 0;
        if (result == -EOPNOTSUPP && run->options->best_effort) {
            report("%s", error->text);
            string_list_add(&run->gaps, error->text);
        } else if (result == -EOPNOTSUPP) {
            return error_set(error, EOPNOTSUPP, "%s; drop the limit, or give --best-effort",
                             error->text);
        } else if (result < 0) {
            return result;
        }
    }
    return 0;
}

static int prepare_home(const struct run_options *options, struct error *error)
{
    int result = account_assume(options->user, error);
    if (result == 0)
        result = home_prepare(options->policy, options->run_directory, error);
    account_resume(options->user);
    return result;
}

static int start_gateway(struct run *run, struct error *error)
{
    const struct run_options *options = run->options;
    if (!gateway_is_needed(options->policy, options->audit))
        return 0;
    struct gateway_options gateway = {
        .policy = options->policy,
        .user = options->user,
        .caller = options->caller,
        .environment = environ,
        .directory = options->run_directory,
        .audit = options->audit,
        .report_allowed = options->log_allowed,
    };
    return gateway_start(&gateway, &run->journal.gateway, error);
}

static int install_plan(struct run *run, struct error *error)
{
    struct plan_options options = {.policy = run->options->policy,
                                   .audit = run->options->audit,
                                   .log_allowed = run->options->log_allowed,
                                   .has_stdio = true};
    journal_add_routes(&run->journal, &options);
    struct compiled_plan *plan;
    int result = plan_compile(&options, &plan, error);
    return result < 0 ? result : run->keeper->methods->install(run->keeper, plan, error);
}

static int prepare(struct run *run, struct error *error)
{
    int result = apply_limits(run, error);
    if (result == 0 && !run->options->audit)
        result = prepare_home(run->options, error);
    if (result == 0)
        result = start_gateway(run, error);
    return result == 0 ? install_plan(run, error) : result;
}

static void log_start(struct run *run)
{
    const struct run_options *options = run->options;
    if (run->gaps.count)
        *VECTOR_PUSH(&run->gaps) = NULL;
    logger_start(run->journal.logger, &(struct start_event){.engine = "bpf",
                                                            .command = options->command,
                                                            .workspace = options->policy->workspace,
                                                            .home = options->policy->real_home,
                                                            .uid = options->user->uid,
                                                            .gaps = run->gaps.items});
}

static int run_command(struct run *run)
{
    const struct run_options *options = run->options;
    const struct gateway_link *gateway = run->journal.gateway;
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
                                  .signal_mask = &run->signal_mask,
                                  .ignores_children = run->ignores_children};
    int status;
    struct error error;
    pid_t command = spawn_command(run->keeper, &spawn, &status, &error);
    if (command > 0)
        return supervise(command, options->policy->limits.timeout_ms, run->keeper, &run->journal);
    report("%s", error.text);
    return status;
}

static void finish(struct run *run)
{
    struct cell_outcome outcome = run->keeper->methods->close(run->keeper);
    journal_stop_gateway(&run->journal);
    /* The keeper has seen to this, unless it died or has another /tmp. */
    if (geteuid() != 0)
        (void)tree_remove(AT_FDCWD, run->options->run_directory);
    if (outcome.memory_kills)
        report("the memory limit was reached, and %" PRIu64 " process%s killed",
               outcome.memory_kills, outcome.memory_kills == 1 ? " was" : "es were");
    if (outcome.refused_forks && !run->options->quiet)
        report("the pids limit refused %" PRIu64 " new process%s", outcome.refused_forks,
               outcome.refused_forks == 1 ? "" : "es");
}

static int run_with_keeper(struct run *run)
{
    struct error error;
    run->keeper->listener = journal_listener(&run->journal);
    run->signal_mask = supervise_block_signals();
    if (prepare(run, &error) < 0) {
        report("%s", error.text);
        finish(run);
        return EXIT_REFUSED;
    }
    log_start(run);
    int status = run_command(run);
    finish(run);
    logger_exit(run->journal.logger, status);
    if (!run->options->quiet)
        logger_print_summary(run->journal.logger);
    return status;
}

int run_sandboxed(const struct run_options *options)
{
    struct run run = {.options = options, .ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN};
    struct error error;
    AUTO_CLOSE int log = options->policy->log_path ? open_log(options, &error) : -1;
    if ((options->policy->log_path && log < 0) || open_keeper(&run, &error) < 0) {
        report("%s", error.text);
        return EXIT_REFUSED;
    }
    journal_init(&run.journal, options->policy,
                 &(struct logger_options){.fd = log,
                                          .sandbox = options->name,
                                          .log_allowed = options->log_allowed,
                                          .audit = options->audit});
    int status = run_with_keeper(&run);
    journal_free(&run.journal);
    string_list_free(&run.gaps);
    return status;
}
