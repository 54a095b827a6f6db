#include <string.h>

#include "base/cleanup.h"
#include "base/sibling.h"
#include "base/text.h"
#include "cli/command.h"

static const char help[] =
    "Usage: bpfsbx daemon --config FILE\n\n"
    "Enforce or audit the host scopes of a configuration, and give users the bpf engine\n"
    "and limits without sudo. Stays in the foreground. SIGHUP reloads. The scopes outlast the\n"
    "daemon; 'bpfsbx unload --force' lifts them.\n\n"
    "  --config FILE  the host configuration\n";

/* Returns only on failure. The daemon needs this program's path, to let scopes run it. */
static void exec_daemon(char *config, struct error *error)
{
    AUTO_FREE char *daemon = sibling_find("bpfsbx-daemon", error);
    if (!daemon)
        return;
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (self)
        execv(daemon, (char *[]){daemon, config, self, NULL});
    error_format_errno(error, "cannot run %s", daemon);
}

static int run_daemon(int argc, char **argv)
{
    if (argc == 2 && command_is_help(argv[1]))
        return fputs(help, stdout) < 0 ? EXIT_REFUSED : 0;
    char *config = NULL;
    if (argc == 3 && !strcmp(argv[1], "--config"))
        config = argv[2];
    else if (argc == 2 && text_starts_with(argv[1], "--config="))
        config = strchr(argv[1], '=') + 1;

    struct error error = {"daemon takes --config FILE, and nothing else"};
    if (config)
        exec_daemon(config, &error);
    report("%s", error.text);
    return EXIT_REFUSED;
}

const struct command command_daemon = {"daemon", "Enforce host-wide, and serve the bpf engine",
                                       run_daemon};
