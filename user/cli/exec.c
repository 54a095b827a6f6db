#include <string.h>

#include "base/cleanup.h"
#include "cli/command.h"
#include "cli/kept_fds.h"
#include "cli/options.h"
#include "cli/supervise.h"
#include "engine/helper/helper.h"

static void print_help(void)
{
    puts("Usage: bpfsbx exec [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
         "Runs a command, and all that it starts, under a policy. By default it may change the\n"
         "workspace and read the system's programs, and has no network and no secrets.\n");
    options_print_help();
    puts("\nExits with the command's status, 128+N for signal N, 123 for --fail-on-denial,\n"
         "124 at the time limit, 125 if bpfsbx fails or refuses, 126 if the command cannot be\n"
         "run, 127 if it is not found.\n\n"
         "Examples:\n"
         "  bpfsbx exec -- npm test\n"
         "  bpfsbx exec --profile node --net packages.example.com -- npm install\n"
         "  bpfsbx exec --audit --log audit.jsonl -- make");
}

static int check_usage(const struct options *options, struct error *error)
{
    if (!options->operands[0])
        return error_set(error, EINVAL, "no command was given; write: bpfsbx exec -- npm test");
    if (options->json)
        return error_set(error, EINVAL, "exec has no --json; --log FILE writes JSON lines");
    return 0;
}

static int run_exec(int argc, char **argv)
{
    struct error error;
    AUTO(options_free) struct options options = {0};
    AUTO(policy_free) struct policy policy = {0};
    AUTO_FREE char *run_directory = sandbox_name_run_directory();
    int result = options_parse(argc, argv, &options, &error);
    if (result == 0 && options.help) {
        print_help();
        return 0;
    }
    if (result < 0) {
        report("%s", error.text);
        return EXIT_REFUSED;
    }
    options.request.run_directory = run_directory;
    options.request.skip_warnings = true;
    options.request.is_quiet = options.quiet;
    AUTO_FREE char *made_up = xasprintf("sbx-%.8s", run_directory + strlen(RUN_DIRECTORY_PREFIX));
    struct inherited_fds fds;
    struct sandbox_options sandbox_options = {
        .policy = &policy,
        .request = &options.request,
        .engine = options.engine,
        .caller = &options.caller,
        .user = &options.user,
        .name = options.name ? options.name : made_up,
        .audit = options.audit,
        .log_allowed = options.log_allowed,
        .best_effort = options.best_effort,
        .fail_on_denial = options.fail_on_denial,
        .quiet = options.quiet,
    };
    if (check_usage(&options, &error) < 0 || options_load_policy(&options, &policy, &error) < 0 ||
        kept_fds_choose(&options.kept_fds, options.operands, policy.log_path, &fds, &error) < 0) {
        sandbox_refuse(&sandbox_options, &error);
        return EXIT_REFUSED;
    }
    sandbox_options.explain = options_explain_reads(&options, &policy);
    VECTOR_FOR_EACH (warning, &policy.warnings)
        report("warning: %s", *warning);
    struct sandbox *sandbox = sandbox_open(&sandbox_options);
    if (!sandbox)
        return EXIT_REFUSED;
    if (!options.user.is_self)
        kept_fds_share_pipes(&fds, options.user.uid);
    return sandbox_close(
        sandbox, supervise(sandbox, options.operands, &fds, policy.limits.timeout_ms, &error));
}

const struct command command_exec = {
    .name = "exec",
    .summary = "Run a command in a sandbox",
    .run = run_exec,
};
