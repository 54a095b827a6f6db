#include "sandbox/control.h"

#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/un.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/pins.h"
#include "sandbox/bounds.h"

#define ADDRESS_PREFIX "bpfsbx/"

enum {
    REQUEST_SECONDS = 2
};

static socklen_t make_address(const char *text, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strnlen(text, sizeof(address->sun_path) - 1);
    memcpy(address->sun_path + 1, text, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

int control_listen(const char *name, struct error *error)
{
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* The time keeps anyone from taking the name beforehand. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    AUTO_FREE char *text = xasprintf(ADDRESS_PREFIX "%d.%ld/%s", getpid(), now.tv_nsec, name);
    struct sockaddr_un address;
    socklen_t size = make_address(text, &address);
    if (listener < 0 || bind(listener, (void *)&address, size) < 0 || listen(listener, 16) < 0)
        return error_errno(error, "cannot make the control socket");
    return take_fd(&listener);
}

/* The kernel programs refuse these too, but not in audit mode, nor on the Landlock engine. */
static bool is_in_sandbox(pid_t pid)
{
    AUTO_FREE char *cgroup = bounds_cgroup_of(pid);
    return !cgroup || text_starts_with(cgroup, "/" CGROUP_PREFIX);
}

bool control_accept(int listener, uid_t owner, struct control_request *out)
{
    AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer = channel_peer(client);
    if (client < 0 || (peer.uid != 0 && peer.uid != owner) || is_in_sandbox(peer.pid))
        return false;
    channel_set_timeout(client, REQUEST_SECONDS);
    AUTO(message_free) struct message message = {0};
    *out = (struct control_request){.socket = -1};
    if (channel_receive(client, &message) < 0 || !message_read_words(&message, &out->words))
        return false;
    out->type = message.type;
    out->socket = take_fd(&client);
    return true;
}

void control_request_free(struct control_request *request)
{
    close_fd(&request->socket);
    string_list_free(&request->words);
}

void control_reply_json(const struct control_request *request, json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    AUTO_BUFFER struct buffer body = {0};
    buffer_add_text(&body, text ? text : "[]");
    channel_reply(request->socket, 0, NULL, &body, -1);
    json_decref(value);
}

control_peers control_list(void)
{
    control_peers peers = {0};
    AUTO_BUFFER struct buffer table = {0};
    (void)file_read_at(AT_FDCWD, "/proc/net/unix", SIZE_MAX, &table);
    for (char *rest = table.data; rest;) {
        const char *line = strsep(&rest, "\n");
        const char *address = strstr(line, " @" ADDRESS_PREFIX);
        /* The flags of a listener; its connections show the same name. */
        if (address && strstr(line, " 00010000 0001 "))
            *VECTOR_PUSH(&peers) = (struct control_peer){.name = xstrdup(strrchr(address, '/') + 1),
                                                         .address = xstrdup(address + 2)};
    }
    return peers;
}

void control_peers_free(control_peers *peers)
{
    VECTOR_FOR_EACH (peer, peers) {
        free(peer->name);
        free(peer->address);
    }
    free(peers->items);
    *peers = (control_peers){0};
}

int control_connect(const struct control_peer *peer)
{
    struct sockaddr_un address;
    socklen_t size = make_address(peer->address, &address);
    AUTO_CLOSE int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    channel_set_timeout(client, REQUEST_SECONDS);
    if (client < 0 || connect(client, (void *)&address, size) < 0)
        return -errno;
    /* Anyone can listen on such a name, so only root may stand for the daemon. */
    struct ucred server = channel_peer(client);
    bool is_daemon = !strcmp(peer->name, CONTROL_DAEMON);
    if (is_daemon ? server.uid != 0 : !server.pid)
        return -ESRCH;
    /* Root's launcher serves the user who started it through sudo, and hangs up on others. */
    if (geteuid() != 0 && (is_daemon || (server.uid != geteuid() && server.uid != 0)))
        return -EPERM;
    return take_fd(&client);
}

int control_ask(int socket, enum message_type type, const string_list *words, struct message *reply,
                struct error *error)
{
    AUTO_BUFFER struct buffer body = {0};
    VECTOR_FOR_EACH (word, words)
        buffer_add(&body, *word, strlen(*word) + 1);
    int result = channel_send(socket, type, body.data, body.length, NULL, 0);
    if (result == 0)
        result = channel_receive(socket, reply);
    if (result == -EAGAIN)
        return error_set(error, EAGAIN, "it does not answer; it may be stopped");
    if (result < 0)
        return error_set(error, EPERM, "it has ended, or is not yours to control from here");
    return message_take_result(reply, error);
}
