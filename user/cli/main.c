#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "cli/command.h"

static const struct command *const commands[] = {
    &command_exec, &command_check,  &command_why,    &command_learn,
    &command_log,  &command_unload, &command_keeper, NULL,
};

static void print_usage(FILE *out)
{
    (void)fputs("Usage: bpfsbx COMMAND [OPTION...]\n\n"
                "A sandbox for the code that AI agents run.\n\nCommands:\n",
                out);
    for (size_t i = 0; commands[i]; i++)
        if (commands[i]->summary)
            (void)fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    (void)fputs("\n'bpfsbx COMMAND --help' describes a command.\n", out);
}

/* Otherwise the first files that we open would be taken for the standard streams. */
static bool fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    if (!fill_closed_streams())
        return EXIT_REFUSED;
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_REFUSED;
    }
    const char *name = argv[1];
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
        print_usage(stdout);
        return 0;
    }
    if (!strcmp(name, "--version")) {
        puts("bpfsbx " BPFSBX_VERSION);
        return 0;
    }
    for (size_t i = 0; commands[i]; i++)
        if (!strcmp(name, commands[i]->name))
            return commands[i]->run(argc - 1, argv + 1);
    report("there is no command \"%s\"; 'bpfsbx --help' lists them", name);
    return EXIT_REFUSED;
}
