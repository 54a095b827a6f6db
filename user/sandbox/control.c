#include "sandbox/control.h"

#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/un.h>
#include <time.h>

#include "base/text.h"
#include "engine/privileged/pins.h"
#include "sandbox/init_tree.h"

static socklen_t make_address(const char *text, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strnlen(text, sizeof(address->sun_path) - 1);
    memcpy(address->sun_path + 1, text, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

/* Gives -1 and errno on failure. */
static int listen_at(const char *text)
{
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address;
    socklen_t size = make_address(text, &address);
    if (listener < 0 || bind(listener, (void *)&address, size) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return -1;
    return take_fd(&listener);
}

int control_listen(const char *name, struct error *error)
{
    /* The nanoseconds keep another process from binding the name first. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    AUTO_FREE char *text = xasprintf(CONTROL_PREFIX "%d.%ld/%s", getpid(), now.tv_nsec, name);
    int listener = listen_at(text);
    return listener < 0 ? error_errno(error, "cannot make the control socket") : listener;
}

/* It does not end in "/NAME", so a search of the listeners passes over it. */
static char *fixed_address(const char *name)
{
    return xasprintf(CONTROL_PREFIX "%u:%s", geteuid(), name);
}

/*
 * The engines also refuse such a task's connect(2), but not in audit mode. A process has no cgroup
 * on a machine without cgroup2, or once it is gone, which the second test then finds.
 */
static bool is_in_sandbox(pid_t pid)
{
    AUTO_FREE char *cgroup = cgroup_of_process(pid);
    return (cgroup && text_starts_with(cgroup, "/" CGROUP_PREFIX)) || init_tree_holds(pid);
}

int control_connect_by_name(const char *name)
{
    AUTO_FREE char *text = fixed_address(name);
    AUTO_CLOSE int client = control_connect(text, false);
    if (client < 0)
        return client;
    /* A confined task can bind the address too. */
    struct ucred server = socket_peer(client);
    return server.uid == geteuid() && !is_in_sandbox(server.pid) ? take_fd(&client) : -EPERM;
}

int control_claim_name(const char *name, int *listener, struct error *error)
{
    AUTO_FREE char *text = fixed_address(name);
    if ((*listener = listen_at(text)) >= 0)
        return 0;
    /* Another user or a task that has taken the address only makes the search slower. */
    AUTO_CLOSE int holder = control_connect_by_name(name);
    return holder < 0 ? 0 : error_set(error, EEXIST, CONTROL_NAME_IN_USE, name);
}

bool control_accept(int listener, uid_t owner, struct control_request *out)
{
    AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer = socket_peer(client);
    if (client < 0 || (peer.uid != 0 && peer.uid != owner) || is_in_sandbox(peer.pid))
        return false;
    socket_set_timeout(client, CONTROL_SECONDS);
    AUTO(message_free) struct message message = {0};
    *out = (struct control_request){.socket = -1};
    if (message_receive_any(client, &message) < 0)
        return false;
    if (message.is_other_version && !control_is_unversioned(message.type)) {
        message_refuse_version(client, "the sandbox or daemon " CONTROL_OTHER_RELEASE);
        return false;
    }
    if (!message_read_words(&message, &out->words))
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
    control_reply_unversioned(request->socket, 0, text ? text : "[]");
    json_decref(value);
}

int control_connect(const char *address, bool may_wait)
{
    struct sockaddr_un name;
    socklen_t size = make_address(address, &name);
    AUTO_CLOSE int client =
        socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (may_wait ? 0 : SOCK_NONBLOCK), 0);
    socket_set_timeout(client, CONTROL_SECONDS);
    if (client < 0 || connect(client, (void *)&name, size) < 0 || fcntl(client, F_SETFL, 0) < 0)
        return -errno;
    return take_fd(&client);
}
