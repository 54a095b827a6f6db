#include <string.h>

#include "cli/command.h"
#include "cli/running.h"

static const char help[] = "Usage: bpfsbx kill NAME\n\n"
                           "Kill all that runs in a sandbox, and wait until it is cleared away.\n"
                           "Its 'bpfsbx exec' exits with 137.\n";

static int run_kill(int argc, char **argv)
{
    if (argc == 2 && command_is_help(argv[1]))
        return fputs(help, stdout) < 0 ? EXIT_REFUSED : 0;
    if (argc != 2 || !strcmp(argv[1], CONTROL_DAEMON)) {
        report("kill takes one sandbox's name; 'bpfsbx ps' lists them");
        return EXIT_REFUSED;
    }
    AUTO(string_list_free) string_list words = {0};
    string_list_add(&words, argv[1]);
    struct error error;
    AUTO_CLOSE int socket = running_ask(MESSAGE_KILL, &words, &error);
    if (socket < 0)
        report("%s", error.text);
    return socket < 0 ? EXIT_REFUSED : 0;
}

const struct command command_kill = {"kill", "End a running sandbox", run_kill};
