/* What the daemon answers on its control socket, to root alone. */
#include <fcntl.h>
#include <string.h>

#include "daemon/containers/container.h"
#include "daemon/scope.h"
#include "log/json.h"
#include "sandbox/control.h"

static char *describe_match(const struct host_match *match)
{
    return match->kind == MATCH_ALL ? xstrdup("all")
                                    : xasprintf("%s %s", host_match_key(match->kind), match->text);
}

static void add_containers(const struct daemon *daemon, const struct scope *scope, json_t *row)
{
    json_t *list = json_array();
    json_int_t denials = event_sink_denials(&scope->sink);
    CONTAINERS_FOR_EACH (container, &daemon->containers) {
        if (!container_is_in(container, scope->name))
            continue;
        const struct oci_container *oci = &container->place.oci;
        denials += event_sink_denials(&container->sink);
        json_array_append_new(list,
                              json_pack("{so si ss sI}", "id", json_of_text(oci->id), "pid",
                                        oci->pid, "state", host_scope_state_name(&container->rules),
                                        "denied", event_sink_denials(&container->sink)));
    }
    json_object_set_new(row, "denied", json_integer(denials));
    json_object_set_new(row, "containers", list);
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
        if (scope->config->match.kind == MATCH_CONTAINER)
            add_containers(daemon, scope, json_array_get(list, json_array_size(list) - 1));
    }
    return list;
}

static void add_follower(struct daemon *daemon, const char *name, int socket)
{
    CONTAINERS_FOR_EACH (container, &daemon->containers)
        if (container_is_in(container, name))
            event_sink_add_follower(&container->sink, fcntl(socket, F_DUPFD_CLOEXEC, 0));
    event_sink_add_follower(&scope_find(daemon, name)->sink, socket);
}

static string_list list_faults(const struct daemon *daemon)
{
    string_list faults = host_config_faults(daemon->config);
    CONTAINERS_FOR_EACH (container, &daemon->containers)
        if (container->rules.fault)
            *VECTOR_PUSH(&faults) =
                xasprintf("container %.64s is %s: %s", container->place.oci.id,
                          host_scope_state_name(&container->rules), container->rules.fault);
    return faults;
}

static int serve(struct daemon *daemon, const struct control_request *request, struct error *error)
{
    const char *name = request->words.items[0];
    if (request->type == MESSAGE_RELOAD && !strcmp(name, CONTROL_DAEMON))
        return daemon_reload(daemon, NULL, error);
    if (!scope_find(daemon, name))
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
    AUTO(string_list_free) string_list faults = list_faults(daemon);
    AUTO_BUFFER struct buffer warnings = {0};
    for (size_t i = 0; request.type == MESSAGE_RELOAD && i < faults.count; i++)
        buffer_add(&warnings, faults.items[i], strlen(faults.items[i]) + 1);
    message_reply(request.socket, result, &error, &warnings, -1);
    if (result == 0 && request.type == MESSAGE_FOLLOW)
        add_follower(daemon, request.words.items[0], take_fd(&request.socket));
}
