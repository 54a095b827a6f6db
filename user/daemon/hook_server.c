#include "daemon/hook_server.h"

#include "sandbox/control.h"

static int serve(struct daemon *daemon, const struct message *request, pid_t hook,
                 struct error *error)
{
    if (request->type == HOOK_MESSAGE && !request->body.length)
        return 0;
    json_auto_t *description = oci_parse(&request->body);
    AUTO(oci_container_free) struct oci_container container = {0};
    if (request->type != HOOK_MESSAGE || !oci_container_from_json(description, &container))
        return error_set(error, EPROTO, "the daemon does not know this request");
    daemon_notice_unload(daemon);
    return containers_bind(daemon, &container, hook, error);
}

void hook_server_answer(struct daemon *daemon)
{
    AUTO_CLOSE int hook = accept4(daemon->hook_listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer = socket_peer(hook);
    AUTO(message_free) struct message request = {0};
    socket_set_timeout(hook, CONTROL_SECONDS);
    if (peer.uid != 0 || message_receive_any(hook, &request) < 0)
        return;
    struct error error;
    int result = serve(daemon, &request, peer.pid, &error);
    control_reply_unversioned(hook, result, result < 0 ? error.text : "");
}
