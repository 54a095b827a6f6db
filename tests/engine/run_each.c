/*
 * Runs several commands in one sandbox: run_each [OPTIONS OF EXEC] -- SCRIPT STEP...
 * The step "update" reloads the policy. Any other names a file, which one run of the script
 * inherits.
 */
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "cli/options.h"
#include "sandbox/sandbox.h"

static int run(struct sandbox *sandbox, char *const *command, const char *path, struct error *error)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_errno(error, "cannot open %s", path);
    const struct inherited_fds fds = {{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, file},
                                      STDIO_COUNT + 1};
    int status;
    int id = sandbox_spawn(sandbox, command, &fds, &status, error);
    enum sandbox_event_kind kind = SANDBOX_NOTHING;
    while (id > 0 && kind != SANDBOX_COMMAND && kind != SANDBOX_FAULT)
        kind = sandbox_next_event(sandbox, -1, error).kind;
    return kind == SANDBOX_COMMAND ? 0 : -1;
}

int main(int argc, char **argv)
{
    struct error error;
    AUTO(options_free) struct options options = {0};
    AUTO(policy_free) struct policy policy = {0};
    AUTO_FREE char *run_directory = sandbox_name_run_directory();
    int result = options_parse(argc, argv, &options, &error);
    options.request.run_directory = run_directory;
    if (result < 0 || options_load_policy(&options, &policy, &error) < 0) {
        report("%s", error.text);
        return EXIT_REFUSED;
    }
    const struct sandbox_options settings = {.policy = &policy,
                                             .request = &options.request,
                                             .engine = options.engine,
                                             .caller = &options.caller,
                                             .user = &options.user,
                                             .name = "each",
                                             .audit = options.audit,
                                             .runs_several = true,
                                             .quiet = true};
    struct sandbox *sandbox = sandbox_open(&settings);
    if (!sandbox)
        return EXIT_REFUSED;
    char *command[] = {"sh", "-c", options.operands[0], NULL};
    AUTO_BUFFER struct buffer warnings = {0};
    for (char **step = options.operands + 1; result == 0 && *step; step++)
        result = strcmp(*step, "update") ? run(sandbox, command, *step, &error)
                                         : sandbox_update(sandbox, NULL, 0, &warnings, &error);
    return sandbox_close(sandbox, result < 0
                                      ? (struct exit_event){EXIT_REFUSED, REASON_ERROR, error.text}
                                      : (struct exit_event){0});
}
