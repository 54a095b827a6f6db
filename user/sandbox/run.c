#include "sandbox/run.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/tree.h"
#include "sandbox/control.h"
#include "sandbox/environment.h"
#include "sandbox/spawn.h"
#include "sandbox/supervise.h"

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

static int open_keeper(struct launcher *launcher, struct error *error)
{
    const struct run_options *options = launcher->options;
    struct slot_record record = {.uid = options->user->uid, .gid = options->user->gid};
    (void)snprintf(record.name, sizeof(record.name), "%s", options->name);
    (void)snprintf(record.run_directory, sizeof(record.run_directory), "%s",
                   options->run_directory);
    return keeper_open(options->engine, &record, &launcher->keeper, error);
}

static void log_start(struct launcher *launcher)
{
    const struct run_options *options = launcher->options;
    if (launcher->gaps.count)
        *VECTOR_PUSH(&launcher->gaps) = NULL;
    logger_start(launcher->journal.logger,
                 &(struct start_event){.engine = launcher_engine_name(launcher),
                                       .command = options->command,
                                       .workspace = options->policy->workspace,
                                       .home = options->policy->real_home,
                                       .uid = options->user->uid,
                                       .gaps = launcher->gaps.items});
}

static int run_command(struct launcher *launcher)
{
    const struct run_options *options = launcher->options;
    const struct gateway_link *gateway = launcher->journal.gateways[0];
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
                                  .landlock = launcher->landlock,
                                  .signal_mask = &launcher->signal_mask,
                                  .ignores_children = launcher->ignores_children};
    int status;
    struct error error;
    pid_t command = spawn_command(launcher->keeper, &spawn, &status, &error);
    if (command > 0)
        return supervise(command, launcher);
    report("%s", error.text);
    return status;
}

static void finish(struct launcher *launcher)
{
    struct cell_outcome outcome = launcher->keeper->methods->close(launcher->keeper);
    landlock_finish(TAKE_PTR(launcher->landlock));
    journal_stop_gateway(&launcher->journal, 0);
    /* The keeper has seen to this, unless it died or has another /tmp. */
    if (!account_is_privileged())
        (void)tree_remove(AT_FDCWD, launcher->options->run_directory);
    if (outcome.memory_kills)
        report("the memory limit was reached, and %" PRIu64 " process%s killed",
               outcome.memory_kills, outcome.memory_kills == 1 ? " was" : "es were");
    if (outcome.refused_forks && !launcher->options->quiet)
        report("the pids limit refused %" PRIu64 " new process%s", outcome.refused_forks,
               outcome.refused_forks == 1 ? "" : "es");
}

/* Only where it can matter, since agents read all that a command prints. */
static void say_what_landlock_lacks(const struct launcher *launcher, bool is_new, int status)
{
    if (launcher->options->audit)
        report("files were not audited: the landlock engine sees only the network. 'bpfsbx doctor' "
               "shows how to get the bpf engine");
    else if (status || (is_new && launcher->options->engine == KIND_AUTO))
        report("this ran on the landlock engine, which refuses files without logging them. 'bpfsbx "
               "doctor' shows how to get the bpf engine");
}

static int run_with_keeper(struct launcher *launcher)
{
    struct error error;
    const struct keeper chosen = *launcher->keeper;
    launcher->keeper->listener = journal_listener(&launcher->journal);
    launcher->signal_mask = supervise_block_signals();
    if ((launcher->control = control_listen(launcher->options->name, &error)) < 0 ||
        launcher_prepare(launcher, &error) < 0) {
        report("%s", error.text);
        finish(launcher);
        return EXIT_REFUSED;
    }
    log_start(launcher);
    int status = run_command(launcher);
    close_fd(&launcher->control);
    finish(launcher);
    journal_exit(&launcher->journal, status);
    if (launcher->killer >= 0)
        channel_reply(launcher->killer, 0, NULL, NULL, -1);
    if (launcher->options->quiet)
        return status;
    logger_print_summary(launcher->journal.logger);
    if (chosen.kind == KIND_LANDLOCK && status != EXIT_REFUSED)
        say_what_landlock_lacks(launcher, chosen.is_new, status);
    return status;
}

static void launcher_free(struct launcher *launcher)
{
    journal_free(&launcher->journal);
    string_list_free(&launcher->gaps);
    string_list_free(&launcher->added);
    if (launcher->reloaded)
        policy_free(launcher->reloaded);
    free(launcher->reloaded);
    close_fd(&launcher->control);
    close_fd(&launcher->killer);
}

int run_sandboxed(const struct run_options *options)
{
    struct launcher launcher = {.options = options,
                                .started = time(NULL),
                                .control = -1,
                                .killer = -1,
                                .ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN};
    struct error error;
    AUTO_CLOSE int log = options->policy->log_path ? open_log(options, &error) : -1;
    if ((options->policy->log_path && log < 0) || open_keeper(&launcher, &error) < 0) {
        report("%s", error.text);
        return EXIT_REFUSED;
    }
    journal_init(&launcher.journal, options->policy,
                 &(struct logger_options){.fd = log,
                                          .sandbox = options->name,
                                          .log_allowed = options->log_allowed,
                                          .audit = options->audit});
    int status = run_with_keeper(&launcher);
    launcher_free(&launcher);
    return status;
}
