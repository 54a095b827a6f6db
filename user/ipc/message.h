/*
 * The one format in which bpfsbx's processes talk, over unix stream sockets. A message is a type,
 * a version and a length, then a body of that length, with any descriptors attached.
 *
 * Each conversation lists its types and encodes its bodies in files named protocol.h and
 * protocol.c. The version is a hash of those files and of this folder, which mk/ipc.mk computes.
 */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "base/error.h"
#include "ipc/fields.h"

enum {
    /* The answer to a request: an errno, then the result if that is 0 and else the error's text. */
    MESSAGE_REPLY = 11,
    /* Each protocol numbers its other types from here. */
    MESSAGE_FIRST_TYPE,
};

enum {
    MESSAGE_MAX_FDS = 160,
    MESSAGE_MAX_BYTES = 16 << 20,
};

/* All zeroes is empty. It owns the descriptors until they are taken with take_fd. */
struct message {
    uint16_t type;
    bool is_other_version; /* only after message_receive_any */
    struct buffer body;
    int fds[MESSAGE_MAX_FDS];
    size_t fd_count;
};

/*
 * Each function that can fail gives 0 or -errno: -ECONNRESET when the other side is gone, and
 * -EPROTONOSUPPORT when it speaks another version.
 */

/* The body may be NULL. */
int message_send(int socket, uint16_t type, const struct buffer *body, const int *fds,
                 size_t fd_count);
/* Sends a short message whole, or gives false if the socket is full. Any thread may call it. */
bool message_try_send(int socket, uint16_t type, const void *body, size_t size);
/* Waits for one message, which replaces what `message` held. */
int message_receive(int socket, struct message *message);
void message_free(struct message *message);

/* For messages whose form never changes. They go with version 0, as the first release's do. */
int message_send_unversioned(int socket, uint16_t type, const struct buffer *body);
/* As message_receive, but it takes a message of any version. */
int message_receive_any(int socket, struct message *message);

/* Sends the error's text if result is not 0, and else the body and the descriptor, if any. */
void message_reply(int socket, int result, const struct error *error, const struct buffer *body,
                   int fd);
/* Tells a peer of another version so, in the one form that every release can read. */
void message_refuse_version(int socket, const char *text);
/* Gives a reply's result, and leaves its body in the message. */
int message_take_result(struct message *message, struct error *error);

/* Messages without descriptors can be built in a buffer. message_begin gives message_end's mark. */
size_t message_begin(struct buffer *queue, uint16_t type);
void message_end(struct buffer *queue, size_t mark);
/* Sends the whole queue, and empties it. */
int message_flush(int socket, struct buffer *queue);
/* Takes one message off bytes that were received. Gives -EAGAIN until the whole of it is there. */
int message_next(struct cursor *received, uint16_t *type, struct cursor *body);

/* Who is at the other end, with a uid of -1 if that cannot be told. */
struct ucred socket_peer(int socket);
/* Bounds the wait for each read and write. 0 is no bound. */
void socket_set_timeout(int socket, int seconds);
