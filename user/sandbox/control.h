/*
 * Control sockets, through which ps, kill, reload and log reach a launcher or the daemon. Each is
 * an abstract socket "bpfsbx/PID.TIME/NAME", which both engines close to confined tasks.
 */
#pragma once

#include <jansson.h>

#include "sandbox/control_protocol.h"

/* In place of a sandbox's name, which cannot hold this. */
#define CONTROL_DAEMON ":daemon"

#define CONTROL_PREFIX "bpfsbx/"

#define CONTROL_OTHER_RELEASE                                                                      \
    "runs another release of bpfsbx; only ps and kill work across releases"

#define CONTROL_NAME_IN_USE "a sandbox called %s is running; kill it, or choose another --name"

enum {
    CONTROL_SECONDS = 2
};

/* Gives a listener that does not block, or -errno. */
int control_listen(const char *name, struct error *error);

/* Listens at an address that this user and name alone give. *listener is -1 if another has it. */
int control_claim_name(const char *name, int *listener, struct error *error);
/* Connects there, or gives -errno, as it does if the listener is another user's or a task's. */
int control_connect_by_name(const char *name);

struct control_request {
    int socket;
    enum control_message type;
    string_list words; /* the name that it is about, then options and their values */
};

/*
 * False if no one is waiting, or someone other than root and `owner`, or a task in a sandbox. Also
 * false, after telling the client why, for a versioned request of another release.
 */
bool control_accept(int listener, uid_t owner, struct control_request *out);
void control_request_free(struct control_request *request);
/* Takes the value's reference. */
void control_reply_json(const struct control_request *request, json_t *value);

/*
 * Gives a connection to whoever listens there, or -errno. Each read and write on it waits at most
 * CONTROL_SECONDS, and so does the call itself if may_wait and the listener's queue is full.
 */
int control_connect(const char *address, bool may_wait);
