#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "cli/command.h"
#include "cli/help.h"
#include "cli/output.h"

static const struct command *const commands[] = {
    &command_exec,
    &command_start,
    &command_answer,
    &command_diff,
    &command_undo,
    &command_snapshots,
    &command_check,
    &command_why,
    &command_learn,
    &command_log,
    &command_ps,
    &command_kill,
    &command_reload,
    &command_daemon,
    &command_hook,
    &command_doctor,
    &command_unload,
    &command_helper,
    NULL,
};

/* Otherwise the first files that we open would be taken for the standard streams. */
static bool fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

static bool is_help_option(const char *word)
{
    return word && (!strcmp(word, "--help") || !strcmp(word, "-h"));
}

/* argv[0] is the command's name. */
static int run(int argc, char **argv)
{
    const struct command *const *command = commands;
    while (*command && strcmp(argv[0], (*command)->name) != 0)
        command++;
    if (!*command) {
        help_report_unknown(argv[0], commands);
        return EXIT_REFUSED;
    }
    bool wants_help = is_help_option(argv[1]);
    int status = (*command)->run(argc, argv);
    if (wants_help && !status)
        help_print_examples((*command)->name);
    return status;
}

static int help(char *topic)
{
    if (!topic || is_help_option(topic))
        help_print_usage(stdout, commands);
    else if (!strcmp(topic, "profiles"))
        help_print_profiles();
    else
        return run(2, (char *[]){topic, "--help", NULL});
    return output_finish(0);
}

int main(int argc, char **argv)
{
    if (!fill_closed_streams())
        return EXIT_REFUSED;
    if (argc < 2) {
        help_print_usage(stderr, commands);
        return EXIT_REFUSED;
    }
    if (is_help_option(argv[1]) || !strcmp(argv[1], "help"))
        return help(argv[2]);
    if (!strcmp(argv[1], "--version")) {
        puts("bpfsbx " BPFSBX_VERSION);
        return output_finish(0);
    }
    return run(argc - 1, argv + 1);
}
