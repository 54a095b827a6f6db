#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/running.h"

static const char help[] =
    "Usage: bpfsbx reload [NAME] [OPTION...]\n\n"
    "Have a running sandbox or host scope read its policy again, and add to it for as long as it\n"
    "runs. With no NAME, have the daemon read its configuration again. The change takes effect in\n"
    "one step, and a bad policy leaves the old one in force.\n\n"
    "  -p, --policy FILE      add a policy file\n"
    "      --read PATH        allow reading, listing and executing\n"
    "      --write PATH       allow changing too\n"
    "      --deny-write PATH  take writing away\n"
    "      --deny PATH        take everything away\n"
    "      --unprotect NAME   lift a protection\n"
    "      --net DEST         allow a destination\n"
    "      --deny-net DEST    refuse a destination\n"
    "      --listen PORT      let other machines reach a port\n"
    "      --ask              have a connection to an unlisted name await an answer\n";

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

/* The sandbox would read a relative path from its own directory, not from ours. */
static char *from_here(const char *prefix, const char *path)
{
    AUTO_FREE char *directory =
        strchr("/~", *path) || text_starts_with(path, "**") ? NULL : getcwd(NULL, 0);
    AUTO_FREE char *whole = directory ? path_join(directory, path) : xstrdup(path);
    return xasprintf("%s%s", prefix, whole);
}

static int add_flag(string_list *words, const struct policy_flag *flag, struct error *error)
{
    static const char *const with_paths[] = {"--policy",     "--read", "--write",
                                             "--deny-write", "--deny", NULL};
    static const char *const others[] = {"--unprotect", "--net", "--deny-net",
                                         "--listen",    "--ask", NULL};
    if (!is_among(flag->name, with_paths) && !is_among(flag->name, others))
        return error_set(error, EINVAL, "%s applies only when a sandbox starts", flag->name);
    string_list_add(words, flag->name);
    char *value;
    if (is_among(flag->name, with_paths))
        value = from_here("", flag->value);
    else if (text_starts_with(flag->value, "unix:") && !text_starts_with(flag->value, "unix:@"))
        value = from_here("unix:", flag->value + strlen("unix:"));
    else
        value = xstrdup(flag->value);
    *VECTOR_PUSH(words) = value;
    return 0;
}

static bool has_start_options(const struct options *options)
{
    return options->request.workspace || options->request.log_path || options->name ||
           options->engine || options->audit || options->log_allowed || options->best_effort ||
           options->json || options->ask_with || options->kept_fds.count ||
           options->fail_on_denial || options->user.uid != options->caller.uid;
}

static int reload(const char *name, const struct options *options, struct error *error)
{
    if (!name)
        name = options->operands[0];
    if (has_start_options(options) ||
        (options->operands[0] && (options->operands[0] != name || options->operands[1])))
        return error_set(error, EINVAL,
                         "reload takes one name, and options that add rules; --help lists them");
    if (!name && options->request.flags.count)
        return error_set(error, EINVAL,
                         "say which sandbox or scope gets the rules; 'bpfsbx ps' lists them");
    AUTO(string_list_free) string_list words = {0};
    string_list_add(&words, name ? name : CONTROL_DAEMON);
    VECTOR_FOR_EACH (flag, &options->request.flags)
        if (add_flag(&words, flag, error) < 0)
            return -EINVAL;
    AUTO_CLOSE int socket = running_ask(MESSAGE_RELOAD, &words, error);
    return socket < 0 ? socket : 0;
}

static int run_reload(int argc, char **argv)
{
    int has_name = argc > 1 && argv[1][0] != '-';
    struct error error;
    AUTO(options_free) struct options options = {0};
    int result = options_parse(argc - has_name, argv + has_name, &options, &error);
    if (result == 0 && options.help)
        (void)fputs(help, stdout);
    else if (result == 0 && (result = options_refuse_staying(&options, "reload", &error)) == 0)
        result = reload(has_name ? argv[1] : NULL, &options, &error);
    if (result < 0)
        report("%s", error.text);
    return result < 0 ? EXIT_REFUSED : 0;
}

const struct command command_reload = {"reload", "Read a running policy again, or add to it",
                                       run_reload};
