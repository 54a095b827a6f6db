#include "cli/running.h"

#include <signal.h>
#include <string.h>

#include "log/json.h"

#define CONFINED "a confined task may not list or control sandboxes"

/* A launcher stops when its command does, and then only its socket tells of it. */
static json_t *describe_stopped(const struct control_peer *peer, struct ucred server)
{
    if (!strcmp(peer->name, CONTROL_DAEMON) || (geteuid() != 0 && server.uid != geteuid()))
        return NULL;
    return json_pack("[{so ss si si ss}]", "name", json_of_text(peer->name), "kind", "sandbox",
                     "pid", server.pid, "uid", (int)server.uid, "mode", "stopped");
}

/* An array, or NULL if it is not the caller's to see. */
static json_t *describe(const struct control_peer *peer, int *refusal)
{
    AUTO_CLOSE int socket = control_connect(peer);
    if (socket < 0) {
        *refusal = socket;
        return NULL;
    }
    AUTO(message_free) struct message reply = {0};
    AUTO(string_list_free) string_list words = {0};
    string_list_add(&words, peer->name);
    struct error error;
    int result = control_ask(socket, MESSAGE_DESCRIBE, &words, &reply, &error);
    if (result == -EAGAIN)
        return describe_stopped(peer, channel_peer(socket));
    return result < 0 ? NULL : json_loads(buffer_text(&reply.body), 0, NULL);
}

int running_list(json_t **out, struct error *error)
{
    AUTO(control_peers_free) control_peers peers = control_list();
    json_t *all = json_array();
    bool is_confined = false;
    VECTOR_FOR_EACH (peer, &peers) {
        int refusal = 0;
        json_t *some = describe(peer, &refusal);
        json_array_extend(all, some);
        json_decref(some);
        is_confined |= refusal == -EACCES;
    }
    if (is_confined) {
        json_decref(all);
        return error_set(error, EACCES, CONFINED);
    }
    *out = all;
    return 0;
}

static bool answers_to(const struct control_peer *peer, const char *name, int *refusal)
{
    bool is_daemon = !strcmp(peer->name, CONTROL_DAEMON);
    if (!strcmp(name, CONTROL_DAEMON))
        return is_daemon;
    /* The address is bpfsbx/PID.TIME/NAME. */
    AUTO_FREE char *by_pid = xasprintf("/%s.", name);
    if (!is_daemon && text_starts_with(strchr(peer->address, '/'), by_pid))
        return true;
    json_t *list = is_daemon || !strcmp(peer->name, name) ? describe(peer, refusal) : NULL;
    bool found = false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *own = json_string_value(json_object_get(json_array_get(list, i), "name"));
        found |= own && !strcmp(own, name);
    }
    json_decref(list);
    return found;
}

static int connect_by_name(const char *name, struct error *error)
{
    AUTO(control_peers_free) control_peers peers = control_list();
    AUTO_CLOSE int found = -1;
    int refusal = 0;
    size_t matches = 0;
    VECTOR_FOR_EACH (peer, &peers) {
        if (!answers_to(peer, name, &refusal))
            continue;
        AUTO_CLOSE int socket = control_connect(peer);
        if (socket < 0) {
            refusal = socket;
            continue;
        }
        /* A scope comes first, or any user could hide one by giving a sandbox its name. */
        if (!strcmp(peer->name, CONTROL_DAEMON))
            return take_fd(&socket);
        if (!matches++)
            found = take_fd(&socket);
    }
    if (matches > 1)
        return error_set(error, ENOTUNIQ,
                         "several are called %s; give the pid that 'bpfsbx ps' shows instead",
                         name);
    if (found >= 0)
        return take_fd(&found);
    if (refusal == -EACCES)
        return error_set(error, EACCES, CONFINED);
    if (!strcmp(name, CONTROL_DAEMON))
        return error_set(error, ENOENT,
                         refusal == -EPERM
                             ? "only root may reload the daemon"
                             : "no daemon is running; to reload a sandbox, give its name");
    return error_set(error, ENOENT,
                     "nothing of yours called %s is running; 'bpfsbx ps' lists what is", name);
}

int running_ask(enum message_type type, const string_list *words, struct error *error)
{
    const char *name = words->items[0];
    AUTO_CLOSE int socket = connect_by_name(name, error);
    if (socket < 0)
        return socket;
    if (type == MESSAGE_KILL)
        (void)kill(channel_peer(socket).pid, SIGCONT);
    channel_set_timeout(socket, 0);
    AUTO(message_free) struct message reply = {0};
    int result = control_ask(socket, type, words, &reply, error);
    if (result < 0 && strcmp(name, CONTROL_DAEMON) != 0)
        error_format(error, "%s: %s", name, error->text);
    return result < 0 ? result : take_fd(&socket);
}
