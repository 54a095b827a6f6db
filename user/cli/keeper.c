#include "sandbox/keeper.h"

#include "cli/command.h"

static int run_keeper(int argc, char **argv)
{
    struct error error;
    if (keeper_answer_sudo(argc == 2 ? argv[1] : "", &error) == 0)
        return 0;
    report("%s", error.text);
    return EXIT_REFUSED;
}

/* With no summary, so that the help leaves it out: only exec starts it. */
const struct command command_keeper = {.name = "keeper", .run = run_keeper};
