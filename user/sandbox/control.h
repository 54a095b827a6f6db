/*
 * Control sockets, through which ps, kill, reload and log reach a launcher or the daemon. Each is
 * an abstract socket "bpfsbx/PID/NAME", a name that the kernel programs close to confined tasks.
 */
#pragma once

#include <jansson.h>

#include "sandbox/channel.h"

/* In place of a sandbox's name, which cannot hold this. */
#define CONTROL_DAEMON ":daemon"

/* Gives a listener that does not block, or -errno. */
int control_listen(const char *name, struct error *error);

struct control_request {
    int socket;
    enum message_type type;
    string_list words; /* the name that it is about, then options and their values */
};

/* False if no one is waiting, or someone other than root and `owner`, or a task in a sandbox. */
bool control_accept(int listener, uid_t owner, struct control_request *out);
void control_request_free(struct control_request *request);
/* Takes the value's reference. */
void control_reply_json(const struct control_request *request, json_t *value);

struct control_peer {
    char *name;
    char *address;
};

typedef VECTOR(struct control_peer) control_peers;

/* Every control socket in this network namespace, whoever's it is. */
control_peers control_list(void);
void control_peers_free(control_peers *peers);
/* Gives a connection, or -errno; -EPERM unless it is the caller's own, or the caller is root. */
int control_connect(const struct control_peer *peer);
/* Sends a request and waits for the reply. */
int control_ask(int socket, enum message_type type, const string_list *words, struct message *reply,
                struct error *error);
