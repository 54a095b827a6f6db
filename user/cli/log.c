#include <getopt.h>

#include "base/cleanup.h"
#include "cli/command.h"
#include "cli/running.h"
#include "log/printer.h"

static const char help[] =
    "Usage: bpfsbx log [-f] [--denied] [--sandbox NAME] [FILE]\n\n"
    "Show a decision log, one line an event. With no FILE, or with -, read standard input.\n"
    "With -f and --sandbox but no FILE, follow that running sandbox or host scope.\n\n"
    "  -f, --follow        keep reading as the file grows, is rotated or is truncated\n"
    "      --denied        only denials, those of audit mode included, and lost events\n"
    "      --sandbox NAME  only this sandbox\n";

struct log_arguments {
    struct print_options print;
    bool follow;
    bool help;
    const char *file; /* NULL if none was given */
};

static int parse_arguments(int argc, char **argv, struct log_arguments *out, struct error *error)
{
    static const struct option options[] = {
        {"follow", no_argument, NULL, 'f'},
        {"denied", no_argument, NULL, 'd'},
        {"sandbox", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, ":fh", options, NULL)) != -1;) {
        if (letter == ':')
            return error_set(error, EINVAL, "%s needs a value", argv[optind - 1]);
        if (letter == '?')
            return error_set(error, EINVAL,
                             "log takes -f, --denied and --sandbox NAME, and no other option");
        out->follow |= letter == 'f';
        out->help |= letter == 'h';
        out->print.only_denied |= letter == 'd';
        if (letter == 's')
            out->print.sandbox = optarg;
    }
    if (argc - optind > 1)
        return error_set(error, EINVAL,
                         "log reads one file; for several, use 'cat FILE... | bpfsbx log'");
    out->file = argv[optind];
    return 0;
}

static int follow_running(const struct print_options *options, struct error *error)
{
    AUTO(string_list_free) string_list words = {0};
    string_list_add(&words, options->sandbox);
    AUTO_CLOSE int lines = running_ask(MESSAGE_FOLLOW, &words, error);
    return lines < 0 ? lines : printer_print_fd(lines, options->sandbox, options, error);
}

static int show_log(const struct log_arguments *arguments, struct error *error)
{
    if (!arguments->file && arguments->follow && arguments->print.sandbox)
        return follow_running(&arguments->print, error);
    if (!arguments->file && isatty(STDIN_FILENO))
        return error_set(error, EINVAL,
                         "name the log to read; 'bpfsbx exec --log FILE' writes one");
    int result = printer_print_path(arguments->file ? arguments->file : "-", arguments->follow,
                                    &arguments->print, error);
    if (result == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        return error_errno(error, "cannot write the output");
    return result;
}

static int run_log(int argc, char **argv)
{
    struct log_arguments arguments = {0};
    struct error error;
    int result = parse_arguments(argc, argv, &arguments, &error);
    if (result == 0 && arguments.help)
        (void)fputs(help, stdout);
    else if (result == 0)
        result = show_log(&arguments, &error);
    if (result < 0)
        report("%s", error.text);
    return result < 0 ? EXIT_REFUSED : 0;
}

const struct command command_log = {"log", "Show a decision log", run_log};
