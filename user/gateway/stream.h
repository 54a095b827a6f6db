/*
 * A non-blocking socket, with or without TLS, or one end of a pipe (pipe.h), and a queue each way.
 * Events are edge-triggered: the owner is woken once for a change, and works until nothing moves.
 * All zeroes is a closed stream.
 */
#pragma once

#include <event2/event.h>
#include <openssl/types.h>
#include <stdbool.h>

#include "gateway/queue.h"

struct stream {
    int fd;
    SSL *tls;
    struct event *event;
    void (*wake)(void *context);
    void *context;
    struct queue in;
    struct queue out;
    bool may_read;        /* no read has given EAGAIN since the last event */
    bool may_write;       /* the same for writes */
    bool peer_has_closed; /* the peer sends no more, but bytes may be left to read */
    bool is_at_end;       /* nothing more will be read */
    bool read_failed;     /* the input ended with an error */
    bool write_failed;    /* whatever is sent now is dropped */
    bool is_shut;         /* shutdown(2) has ended the output */

    /* These are for a pipe. */
    bool is_pipe;
    struct stream *peer; /* NULL once the other end is closed */
    bool has_news;       /* bytes or the end have arrived since the last stream_receive */
    bool is_blocked;     /* it waits for room at the other end */
    uint32_t reset_code; /* the HTTP/2 error with which the other end was reset, or 0 */
};

enum progress {
    PROGRESS_WAITING,
    PROGRESS_DONE,
    PROGRESS_FAILED,
};

static inline bool stream_is_open(const struct stream *stream)
{
    return stream->event != NULL;
}

static inline bool stream_is_backed_up(const struct stream *stream)
{
    return queue_length(&stream->out) >= QUEUE_BLOCK_SIZE / 2;
}

/* Takes ownership of the descriptor. Each event calls wake(context). */
void stream_open(struct stream *stream, struct event_base *events, int fd, void wake(void *),
                 void *context);
/* Moves an open socket to another owner, and leaves `from` closed. */
void stream_move(struct stream *to, struct stream *from, void *context);
void stream_close(struct stream *stream);
/* Closes with a TCP reset, so that the peer knows that the data is incomplete. */
void stream_abort(struct stream *stream);

/* Each is true if anything changed. Receiving stops at QUEUE_BLOCK_SIZE queued bytes. */
bool stream_receive(struct stream *stream);
bool stream_send(struct stream *stream);
/* Ends the output, unless bytes are still queued. Returns whether it did. */
bool stream_shut(struct stream *stream);

/* Copies what has arrived and leaves it in the socket. Returns the length. */
size_t stream_peek(struct stream *stream, void *bytes, size_t size);
/* The pending socket error, which this clears; 0 if there is none. */
int stream_take_error(const struct stream *stream);
/* Runs the handshake of stream->tls. A failure sets cause to static text. */
enum progress stream_handshake(struct stream *stream, const char **cause);
