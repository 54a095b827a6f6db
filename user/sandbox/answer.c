/* What a launcher answers on its control socket. */
#include "log/json.h"
#include "sandbox/ask/answerers.h"
#include "sandbox/control.h"
#include "sandbox/state.h"

/* Only the program's name: its arguments may hold secrets. */
static json_t *describe(const struct sandbox *sandbox)
{
    const struct sandbox_options *options = sandbox->options;
    return json_pack("[{ss ss si si so ss ss sI so so sI}]", "name", options->name, "kind",
                     "sandbox", "pid", getpid(), "uid", (int)options->user->uid, "user",
                     json_of_text(options->user->name), "engine", sandbox->engine.operations->name,
                     "mode", options->audit ? "audit" : "enforce", "started",
                     (json_int_t)sandbox->started, "program", json_of_text(sandbox->program),
                     "workspace", json_of_text(options->policy->workspace), "denied",
                     event_sink_denials(&sandbox->sink));
}

static int reload(struct sandbox *sandbox, string_list *words, struct buffer *warnings,
                  struct error *error)
{
    size_t count = words->count - 1;
    *VECTOR_PUSH(words) = NULL;
    int result = sandbox_update(sandbox, words->items + 1, count, warnings, error);
    /* The update may have received what the gateway sent meanwhile, which poll(2) cannot show. */
    event_sink_drain_gateways(&sandbox->sink);
    event_sink_reload(&sandbox->sink,
                      &(struct reload_event){.added = words->items + 1,
                                             .error = result < 0 ? error->text : NULL});
    return result;
}

void sandbox_answer(struct sandbox *sandbox, int listener)
{
    AUTO(control_request_free) struct control_request request = {.socket = -1};
    if (!control_accept(listener, sandbox->options->caller->uid, &request))
        return;
    struct error error;
    AUTO_BUFFER struct buffer warnings = {0};
    int result = 0;
    if (request.type == MESSAGE_DESCRIBE) {
        control_reply_json(&request, describe(sandbox));
        return;
    }
    if (request.type == MESSAGE_KILL) {
        sandbox->killer = take_fd(&request.socket);
        return;
    }
    if (request.type == MESSAGE_ENTER && sandbox->spawner >= 0) {
        jobs_admit(sandbox, take_fd(&request.socket));
        return;
    }
    if (request.type == MESSAGE_ENTER)
        result = error_set(&error, ENOTSUP,
                           "it ends with its one command; 'bpfsbx start' makes one that stays");
    else if (request.type == MESSAGE_RELOAD)
        result = reload(sandbox, &request.words, &warnings, &error);
    else if (request.type == MESSAGE_ANSWER)
        result = answerers_take_answer(sandbox, &request.words, &error);
    else if (request.type == MESSAGE_AWAIT_QUESTIONS)
        result = answerers_admit(sandbox, &request.words, &error);
    else if (request.type != MESSAGE_FOLLOW)
        result = error_set(&error, EPROTO, "the sandbox's bpfsbx does not know this request");
    message_reply(request.socket, result, &error, &warnings, -1);
    if (result == 0 && (request.type == MESSAGE_FOLLOW || request.type == MESSAGE_AWAIT_QUESTIONS))
        questions_repeat(sandbox,
                         event_sink_add_follower(&sandbox->sink, take_fd(&request.socket)));
}
