#include "engine/helper/helper.h"

#include <string.h>

#include "cli/command.h"

static int run_helper(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], HELPER_TRY_LSM))
        return HELPER_LSM_STATUS + (int)support_try_lsm();
    struct error error;
    if (helper_answer_sudo(argc == 2 ? argv[1] : "", &error) == 0)
        return 0;
    report("%s", error.text);
    return EXIT_REFUSED;
}

/* With no summary, so that the help leaves it out: only exec starts it. */
const struct command command_helper = {.name = "keeper", .run = run_helper};
