#include <string.h>

#include "base/cleanup.h"
#include "cli/command.h"
#include "cli/enter.h"
#include "cli/kept_fds.h"
#include "cli/launch.h"
#include "cli/options.h"
#include "cli/supervise.h"
#include "engine/helper/helper.h"

static void print_help(void)
{
    puts("Usage: bpfsbx exec [OPTION...] -- COMMAND [ARGUMENT...]\n"
         "       bpfsbx exec --in NAME [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
         "Runs a command, and all that it starts, under a policy. By default it may change the\n"
         "workspace and read the system's programs, and has no network and no secrets.\n\n"
         "      --in NAME           run it in a sandbox that 'bpfsbx start' has made");
    options_print_help();
    puts("\nWith --in it takes only --env, --timeout, --log, --keep-fd, --fail-on-denial and\n"
         "--quiet, which apply to that command and its descendants.");
    puts("\nExits with the command's status, 128+N for signal N, 123 for --fail-on-denial,\n"
         "124 at the time limit, 125 if bpfsbx fails or refuses, 126 if the command cannot be\n"
         "run, 127 if it is not found.\n\n"
         "Examples:\n"
         "  bpfsbx exec -- npm test\n"
         "  bpfsbx exec --profile node --net packages.example.com -- npm install\n"
         "  bpfsbx exec --audit --log audit.jsonl -- make\n"
         "  bpfsbx exec --in dev --timeout 10m -- npm test");
}

static int check_usage(const struct options *options, struct error *error)
{
    if (!options->operands[0])
        return error_set(error, EINVAL, "no command was given; write: bpfsbx exec -- npm test");
    if (options->json)
        return error_set(error, EINVAL, "exec has no --json; --log FILE writes JSON lines");
    return options_refuse(options, "exec", (const char *[]){"--idle", "--foreground", NULL}, error);
}

static int run_exec(int argc, char **argv)
{
    struct error error;
    AUTO(options_free) struct options options = {0};
    int result = options_parse(argc, argv, &options, &error);
    if (result == 0 && options.help) {
        print_help();
        return 0;
    }
    if (result < 0 || (options.in && check_usage(&options, &error) < 0)) {
        report("%s", error.text);
        return EXIT_REFUSED;
    }
    if (options.in)
        return enter_run(&options);
    AUTO(launch_free) struct launch launch = {0};
    launch_prepare(&options, &launch);
    struct inherited_fds fds;
    if (check_usage(&options, &error) < 0 || launch_load_policy(&options, &launch, &error) < 0 ||
        kept_fds_choose(&options.kept_fds, options.operands, launch.policy.log_path, &fds, &error) <
            0) {
        sandbox_refuse(&launch.sandbox, &error);
        return EXIT_REFUSED;
    }
    struct sandbox *sandbox = sandbox_open(&launch.sandbox);
    if (!sandbox)
        return EXIT_REFUSED;
    if (!options.user.is_self)
        kept_fds_share_pipes(&fds, options.user.uid);
    return sandbox_close(sandbox, supervise(sandbox, options.operands, &fds,
                                            launch.policy.limits.timeout_ms, &error));
}

const struct command command_exec = {
    .name = "exec",
    .summary = "Run a command in a sandbox",
    .run = run_exec,
};
