#include <getopt.h>
#include <string.h>

#include "base/file.h"
#include "cli/command.h"
#include "learn/observations.h"

static const char help[] =
    "Usage: bpfsbx learn [--sandbox NAME] LOG...\n\n"
    "Print a short policy under which the logged work passes. A LOG of - is standard input.\n"
    "Whatever looks like a credential is left commented out.\n\n"
    "      --sandbox NAME  only this sandbox or host scope\n\n"
    "Examples:\n"
    "  bpfsbx exec --audit --log run.jsonl -- npm test\n"
    "  bpfsbx learn run.jsonl > policy.yaml\n"
    "  bpfsbx exec -p policy.yaml -- npm test\n";

static int learn(char **logs, const char *sandbox, struct error *error)
{
    if (!*logs)
        return error_set(error, EINVAL,
                         "learn needs a log; 'bpfsbx exec --audit --log FILE' writes one");
    AUTO_BUFFER struct buffer policy = {0};
    struct observations *observations = observations_new();
    observations->only_sandbox = sandbox;
    int result = 0;
    for (; *logs && result == 0; logs++)
        result = observations_read_log(observations, *logs, error);
    if (result == 0)
        result = observations_write_policy(observations, &policy, error);
    observations_free(observations);
    if (result == 0 && (result = file_write_all(STDOUT_FILENO, policy.data, policy.length)) < 0)
        error_format(error, "cannot write the policy: %s", strerror(-result));
    return result;
}

static int run_learn(int argc, char **argv)
{
    static const struct option options[] = {
        {"help", no_argument, NULL, 'h'}, {"sandbox", required_argument, NULL, 's'}, {0}};
    const char *sandbox = NULL;
    int letter;
    while ((letter = getopt_long(argc, argv, ":h", options, NULL)) == 's')
        sandbox = optarg;
    if (letter == 'h') {
        (void)fputs(help, stdout);
        return 0;
    }
    struct error error = {
        "learn takes logs, and no option but --sandbox NAME; 'bpfsbx learn --help' has an example"};
    if (letter == -1 && learn(argv + optind, sandbox, &error) == 0)
        return 0;
    report("%s", error.text);
    return EXIT_REFUSED;
}

const struct command command_learn = {"learn", "Make a policy from decision logs", run_learn};
