/* Starting a command in an open sandbox. */
#include "engine/spawn.h"

#include "sandbox/environment.h"
#include "sandbox/notices.h"

struct start_event sandbox_start_event(const struct sandbox *sandbox)
{
    const struct sandbox_options *options = sandbox->options;
    return (struct start_event){.engine = sandbox->engine.operations->name,
                                .workspace = options->policy->workspace,
                                .home = options->policy->real_home,
                                .uid = options->user->uid,
                                .gaps = sandbox->gaps.items};
}

void sandbox_note_start(struct sandbox *sandbox, char *const *arguments, char *const *environment)
{
    if (sandbox->gaps.count)
        *VECTOR_PUSH(&sandbox->gaps) = NULL;
    struct start_event start = sandbox_start_event(sandbox);
    start.command = arguments;
    logger_start(sandbox->sink.logger, &start);
    sandbox->program = arguments[0];
    sandbox->search_path = xstrdup_or_null(spawn_search_path(environment));
    notices_watch_repository(sandbox);
}

string_list sandbox_environment(const struct sandbox *sandbox, const char *directory,
                                char *const *added)
{
    const struct sandbox_options *options = sandbox->options;
    const struct gateway_link *gateway = sandbox->sink.gateways[0];
    return environment_build(&(struct environment_options){
        .policy = options->policy,
        .user = options->user,
        .sandbox = options->name,
        .audit = options->audit,
        .directory = directory,
        .added = added,
        .overrides = gateway ? gateway_variables(gateway) : NULL,
    });
}

int sandbox_spawn(struct sandbox *sandbox, char *const *arguments, const struct inherited_fds *fds,
                  int *status, struct error *error)
{
    AUTO(string_list_free) string_list environment = sandbox_environment(sandbox, NULL, NULL);
    sandbox_note_start(sandbox, arguments, environment.items);
    const struct spawn_request request = {.arguments = arguments,
                                          .environment = environment.items,
                                          .fds = fds,
                                          .signal_mask = &sandbox->signal_mask,
                                          .ignores_children = sandbox->ignores_children};
    int command = sandbox->engine.operations->enter(&sandbox->engine, &request, status, error);
    if (command < 0 && *status != EXIT_REFUSED)
        notices_explain_failed_exec(sandbox, arguments[0], error);
    report_share_terminal();
    return command;
}

void sandbox_signal(struct sandbox *sandbox, int command, int number)
{
    sandbox->engine.operations->signal(&sandbox->engine, command, number);
}
