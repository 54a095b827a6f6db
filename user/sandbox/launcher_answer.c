/* What a launcher answers on its control socket. */
#include "log/json.h"
#include "sandbox/control.h"
#include "sandbox/launcher.h"

/* Only the program's name: its arguments may hold secrets. */
static json_t *describe(const struct launcher *launcher)
{
    const struct run_options *options = launcher->options;
    return json_pack("[{ss ss si si so ss ss sI so so sI}]", "name", options->name, "kind",
                     "sandbox", "pid", getpid(), "uid", (int)options->user->uid, "user",
                     json_of_text(options->user->name), "engine", launcher_engine_name(launcher),
                     "mode", options->audit ? "audit" : "enforce", "started",
                     (json_int_t)launcher->started, "program", json_of_text(options->command[0]),
                     "workspace", json_of_text(options->policy->workspace), "denied",
                     event_sink_denials(&launcher->sink));
}

static int reload(struct launcher *launcher, string_list *words, struct error *error)
{
    size_t count = words->count - 1;
    *VECTOR_PUSH(words) = NULL;
    int result = launcher_reload(launcher, words->items + 1, count, error);
    event_sink_reload(&launcher->sink,
                      &(struct reload_event){.added = words->items + 1,
                                             .error = result < 0 ? error->text : NULL});
    return result;
}

void launcher_answer(struct launcher *launcher)
{
    AUTO(control_request_free) struct control_request request = {.socket = -1};
    if (!control_accept(launcher->control, launcher->options->caller->uid, &request))
        return;
    struct error error;
    int result = 0;
    if (request.type == MESSAGE_DESCRIBE) {
        control_reply_json(&request, describe(launcher));
        return;
    }
    if (request.type == MESSAGE_KILL) {
        launcher->killer = take_fd(&request.socket);
        return;
    }
    if (request.type == MESSAGE_RELOAD)
        result = reload(launcher, &request.words, &error);
    else if (request.type != MESSAGE_FOLLOW)
        result = error_set(&error, EPROTO, "the sandbox's bpfsbx does not know this request");
    message_reply(request.socket, result, &error, NULL, -1);
    if (request.type == MESSAGE_FOLLOW)
        event_sink_add_follower(&launcher->sink, take_fd(&request.socket));
}
