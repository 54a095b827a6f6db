/*
 * A non-blocking socket, with or without TLS, and a queue each way. Events are edge-triggered: the
 * owner is woken once for a change, and works until nothing moves. All zeroes is a closed stream.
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
    bool may_read;
    bool may_write;
    bool peer_has_closed; /* though there may be more to read */
    bool is_at_end;       /* nothing more will be read */
    bool read_failed;     /* and the end was not an orderly one */
    bool write_failed;    /* whatever is sent now is dropped */
    bool is_shut;         /* we have said that we send no more */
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

/* Takes the descriptor. */
void stream_open(struct stream *stream, struct event_base *events, int fd, void wake(void *),
                 void *context);
void stream_close(struct stream *stream);
/* With a reset, so that the peer cannot take what it got for the whole. */
void stream_abort(struct stream *stream);

/* Each is true if anything changed. Receiving stops at QUEUE_BLOCK_SIZE queued bytes. */
bool stream_receive(struct stream *stream);
bool stream_send(struct stream *stream);
/* Does nothing while bytes are queued. */
bool stream_shut(struct stream *stream);

/* What has arrived, left in the socket. Gives the length. */
size_t stream_peek(struct stream *stream, void *bytes, size_t size);
/* The pending socket error, which this clears; 0 if there is none. */
int stream_take_error(const struct stream *stream);
/* Runs the handshake of stream->tls. A failure sets cause to static text. */
enum progress stream_handshake(struct stream *stream, const char **cause);
