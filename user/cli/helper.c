/* What a launcher runs through sudo. It only becomes bpfsbx-helper. */
#include "base/cleanup.h"
#include "base/sibling.h"
#include "cli/command.h"
#include "engine/helper/program.h"

static int run_helper(int argc, char **argv)
{
    struct error error;
    AUTO_FREE char *program = sibling_find(HELPER_PROGRAM, &error);
    if (program) {
        execl(program, HELPER_PROGRAM, HELPER_COMMAND_SUDO, argc == 2 ? argv[1] : "", NULL);
        error_format_errno(&error, "cannot run %s", program);
    }
    report("%s", error.text);
    return EXIT_REFUSED;
}

/* It has no summary, so the help leaves it out. Sudoers files may name it, so the name stays. */
const struct command command_helper = {.name = "keeper", .run = run_helper};
