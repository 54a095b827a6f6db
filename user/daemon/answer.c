/* What the daemon answers on its control socket, to root alone. */
#include <string.h>

#include "daemon/daemon.h"
#include "log/json.h"
#include "sandbox/control.h"

static char *describe_match(const struct host_match *match)
{
    return match->kind == MATCH_ALL ? xstrdup("all")
                                    : xasprintf("%s %s", host_match_key(match->kind), match->text);
}

static json_t *describe(const struct daemon *daemon)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MAX_SCOPES; i++) {
        const struct scope *scope = daemon->scopes[i];
        if (!scope)
            continue;
        AUTO_FREE char *match = describe_match(&scope->config->match);
        json_array_append_new(
            list, json_pack("{ss ss ss si ss ss sI so so sI}", "name", scope->name, "state",
                            host_scope_state_name(scope->config), "kind", "scope", "pid", getpid(),
                            "engine", "bpf", "mode", scope->config->audit ? "audit" : "enforce",
                            "started", (json_int_t)scope->started, "match", json_of_text(match),
                            "workspace", json_of_text(scope->config->policy.workspace), "denied",
                            event_sink_denials(&scope->sink)));
    }
    return list;
}

static struct scope *find_scope(const struct daemon *daemon, const char *name)
{
    for (size_t i = 0; i < MAX_SCOPES; i++)
        if (daemon->scopes[i] && !strcmp(daemon->scopes[i]->name, name))
            return daemon->scopes[i];
    return NULL;
}

static int serve(struct daemon *daemon, const struct control_request *request, struct error *error)
{
    const char *name = request->words.items[0];
    if (request->type == MESSAGE_RELOAD && !strcmp(name, CONTROL_DAEMON))
        return daemon_reload(daemon, NULL, error);
    if (!find_scope(daemon, name))
        return error_set(error, ENOENT, "there is no such scope");
    if (request->type == MESSAGE_RELOAD)
        return daemon_reload(daemon, &request->words, error);
    if (request->type == MESSAGE_KILL)
        return error_set(error, EINVAL,
                         "it is a host scope; take it out of %s and run 'bpfsbx reload'",
                         daemon->config_path);
    return request->type == MESSAGE_FOLLOW
               ? 0
               : error_set(error, EPROTO, "the daemon does not know this request");
}

void daemon_answer(struct daemon *daemon)
{
    AUTO(control_request_free) struct control_request request = {.socket = -1};
    if (!control_accept(daemon->control, 0, &request))
        return;
    daemon_notice_unload(daemon);
    if (request.type == MESSAGE_DESCRIBE) {
        control_reply_json(&request, describe(daemon));
        return;
    }
    struct error error;
    int result = serve(daemon, &request, &error);
    if (request.type == MESSAGE_KILL) {
        control_reply_unversioned(request.socket, result, error.text);
        return;
    }
    AUTO(string_list_free) string_list faults = host_config_faults(daemon->config);
    AUTO_BUFFER struct buffer warnings = {0};
    for (size_t i = 0; request.type == MESSAGE_RELOAD && i < faults.count; i++)
        buffer_add(&warnings, faults.items[i], strlen(faults.items[i]) + 1);
    message_reply(request.socket, result, &error, &warnings, -1);
    if (result == 0 && request.type == MESSAGE_FOLLOW)
        event_sink_add_follower(&find_scope(daemon, request.words.items[0])->sink,
                                take_fd(&request.socket));
}
