#include <getopt.h>

#include "base/cleanup.h"
#include "base/sibling.h"
#include "cli/command.h"

static const char help[] =
    "Usage: bpfsbx daemon --config FILE [--watch]\n\n"
    "Enforce or audit the host scopes of a configuration, and give users the bpf engine\n"
    "and limits without sudo. Stays in the foreground. SIGHUP reloads. The scopes outlast the\n"
    "daemon; 'bpfsbx unload --force' lifts them.\n\n"
    "  --config FILE  the host configuration\n"
    "  --watch        reload when it or a policy file changes\n";

/* Returns only on failure. The daemon needs this program's path, to let scopes run it. */
static void exec_daemon(char *config, bool watches, struct error *error)
{
    AUTO_FREE char *daemon = sibling_find("bpfsbx-daemon", error);
    if (!daemon)
        return;
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (self)
        execv(daemon, (char *[]){daemon, config, self, watches ? "--watch" : NULL, NULL});
    error_format_errno(error, "cannot run %s", daemon);
}

static int run_daemon(int argc, char **argv)
{
    if (argc == 2 && command_is_help(argv[1]))
        return fputs(help, stdout) < 0 ? EXIT_REFUSED : 0;
    static const struct option known[] = {
        {"config", required_argument, NULL, 'c'}, {"watch", no_argument, NULL, 'w'}, {0}};
    char *config = NULL;
    bool watches = false;
    int letter = 0;
    while ((letter = getopt_long(argc, argv, ":", known, NULL)) == 'w' ||
           (letter == 'c' && !config)) {
        watches |= letter == 'w';
        config = letter == 'c' ? optarg : config;
    }
    struct error error = {"daemon takes --config FILE, and no other option but --watch"};
    if (config && letter == -1 && optind == argc)
        exec_daemon(config, watches, &error);
    report("%s", error.text);
    return EXIT_REFUSED;
}

const struct command command_daemon = {"daemon", "Enforce host-wide, and serve the bpf engine",
                                       run_daemon};
