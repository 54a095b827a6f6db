#include "cli/enter_request.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/kept_fds.h"
#include "policy/pattern.h"
#include "policy/quantity.h"
#include "policy/variable.h"

static int check_options(const struct options *options, struct error *error)
{
    static const char *const of_command[] = {"--in",      "--env",           "--timeout",
                                             "--log",     "--keep-fd",       "--quiet",
                                             "--explain", "--fail-on-denial"};
    VECTOR_FOR_EACH (name, &options->given) {
        size_t i = 0;
        while (i < ARRAY_SIZE(of_command) && strcmp(*name, of_command[i]) != 0)
            i++;
        if (i == ARRAY_SIZE(of_command))
            return error_set(error, EINVAL,
                             "%s would change the whole sandbox, not one command; give it to "
                             "'bpfsbx reload %s', or to 'bpfsbx start'",
                             *name, options->in);
    }
    return 0;
}

static void pass(string_list *variables, const char *glob)
{
    bool is_pattern = strchr(glob, '*');
    for (char **assignment = environ; *assignment; assignment++) {
        size_t length = strcspn(*assignment, "=");
        /* A pattern such as '*' is not meant to bring back the closed directories. */
        bool is_closed = glob_matches("HOME", *assignment, length) ||
                         glob_matches("TMPDIR", *assignment, length);
        if ((*assignment)[length] && glob_matches(glob, *assignment, length) &&
            !(is_pattern && is_closed))
            string_list_add(variables, *assignment);
    }
}

static int add_variable(string_list *variables, const char *word, struct error *error)
{
    size_t length = strcspn(word, "=");
    AUTO_FREE char *name = xstrndup(word, length);
    int result = variable_check_name(name, !word[length], error);
    if (result == 0 && word[length])
        string_list_add(variables, word);
    else if (result == 0)
        pass(variables, name);
    return result;
}

static int apply_flags(const struct options *options, struct enter_request *out,
                       struct error *error)
{
    /* These describe the caller's terminal, which is not the one that `start` had. */
    static const char *const of_terminal[] = {
        "TERM", "COLORTERM", "TERM_PROGRAM", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES"};
    for (size_t i = 0; i < ARRAY_SIZE(of_terminal); i++)
        pass(&out->variables, of_terminal[i]);
    VECTOR_FOR_EACH (flag, &options->request.flags) {
        int result = strcmp(flag->name, "--env") == 0
                         ? add_variable(&out->variables, flag->value, error)
                         : quantity_parse_duration(flag->value, &out->command.timeout_ms, error);
        if (result < 0)
            return error_set(error, -result, "%s: %s", flag->name, error->text);
    }
    *VECTOR_PUSH(&out->variables) = NULL;
    return 0;
}

/* What nohup and a shell's `&` ignore. */
static uint64_t ignored_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE};
    uint64_t ignored = 0;
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            ignored |= UINT64_C(1) << numbers[i];
    }
    return ignored;
}

int enter_request_make(const struct options *options, struct enter_request *out,
                       struct error *error)
{
    int result = check_options(options, error);
    if (result < 0 || (result = apply_flags(options, out, error)) < 0 ||
        (result = kept_fds_choose(&options->kept_fds, options->operands, options->request.log_path,
                                  &out->fds, error)) < 0)
        return result;
    if (!(out->directory = get_current_dir_name()))
        return error_errno(error, "cannot find the current directory");
    struct enter_command *command = &out->command;
    command->terminals = shared_terminals_find();
    command->directory = out->directory;
    command->arguments = options->operands;
    command->variables = out->variables.items;
    command->start = (struct spawner_start){.count = (int)out->fds.count,
                                            .terminal = -1,
                                            .umask = umask(0),
                                            .ignored_signals = ignored_signals()};
    (void)umask(command->start.umask);
    memcpy(command->start.numbers, out->fds.items, sizeof(out->fds.items));
    return 0;
}

void enter_request_free(struct enter_request *request)
{
    string_list_free(&request->variables);
    free(request->directory);
}
