#include "gateway/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "gateway/pipe.h"

static void on_event(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    struct stream *stream = context;
    /* SSL_read may need to write and SSL_write to read, so any event retries both. */
    stream->may_read = stream->may_write = true;
    stream->peer_has_closed |= (what & EV_CLOSED) != 0;
    stream->wake(stream->context);
}

static void watch(struct stream *stream, struct event_base *events)
{
    stream->event = event_new(
        events, stream->fd, EV_READ | EV_WRITE | EV_CLOSED | EV_ET | EV_PERSIST, on_event, stream);
    if (!stream->event)
        abort();
    if (event_add(stream->event, NULL) < 0)
        stream->is_at_end = stream->read_failed = stream->write_failed = true;
}

void stream_open(struct stream *stream, struct event_base *events, int fd, void wake(void *),
                 void *context)
{
    int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    *stream = (struct stream){.fd = fd, .wake = wake, .context = context};
    watch(stream, events);
}

void stream_move(struct stream *to, struct stream *from, void *context)
{
    struct event_base *events = event_get_base(from->event);
    event_free(from->event);
    *to = *from;
    *from = (struct stream){0};
    to->context = context;
    watch(to, events);
}

void stream_close(struct stream *stream)
{
    if (!stream_is_open(stream))
        return;
    event_free(stream->event);
    SSL_free(stream->tls);
    if (stream->is_pipe)
        pipe_leave(stream);
    else
        close(stream->fd);
    queue_free(&stream->in);
    queue_free(&stream->out);
    *stream = (struct stream){0};
}

void stream_abort(struct stream *stream)
{
    struct linger at_once = {.l_onoff = 1};
    if (stream->is_pipe)
        pipe_fail(stream, 0);
    else if (stream_is_open(stream))
        setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
    stream_close(stream);
}

/* Converts the result of an SSL call to the convention of read(2). */
static ssize_t as_system_result(const struct stream *stream, int result)
{
    if (result > 0)
        return result;
    int kind = SSL_get_error(stream->tls, result);
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) {
        errno = EAGAIN;
        return -1;
    }
    ERR_clear_error();
    errno = EIO;
    return kind == SSL_ERROR_ZERO_RETURN ? 0 : -1;
}

bool stream_receive(struct stream *stream)
{
    if (stream->is_pipe)
        return pipe_receive(stream);
    bool changed = false;
    while (stream->may_read && !stream->is_at_end && queue_length(&stream->in) < QUEUE_BLOCK_SIZE) {
        size_t room = QUEUE_BLOCK_SIZE - queue_length(&stream->in);
        char *into = queue_reserve(&stream->in, room);
        ssize_t length = stream->tls
                             ? as_system_result(stream, SSL_read(stream->tls, into, (int)room))
                             : recv(stream->fd, into, room, 0);
        if (length < 0 && errno == EAGAIN) {
            stream->may_read = false;
            break;
        }
        changed = true;
        stream->in.end += (size_t)MAX(length, 0);
        stream->is_at_end = length <= 0;
        stream->read_failed = length < 0;
    }
    return changed;
}

bool stream_send(struct stream *stream)
{
    if (stream->is_pipe)
        return pipe_send(stream);
    bool changed = false;
    while (queue_length(&stream->out) && (stream->may_write || stream->write_failed)) {
        const char *bytes = queue_front(&stream->out);
        size_t size = queue_length(&stream->out);
        ssize_t length = stream->write_failed ? 0
                         : stream->tls
                             ? as_system_result(stream, SSL_write(stream->tls, bytes, (int)size))
                             : send(stream->fd, bytes, size, 0);
        if (length < 0 && errno == EAGAIN) {
            stream->may_write = false;
            break;
        }
        changed = true;
        stream->write_failed = length <= 0;
        queue_drop(&stream->out, length > 0 ? (size_t)length : size);
    }
    return changed;
}

bool stream_shut(struct stream *stream)
{
    if (stream->is_shut || queue_length(&stream->out))
        return false;
    if (stream->tls && !stream->write_failed && !stream->read_failed) {
        int result = SSL_shutdown(stream->tls);
        if (result < 0 && as_system_result(stream, result) < 0 && errno == EAGAIN)
            return false;
    }
    if (stream->is_pipe)
        pipe_shut(stream);
    else
        shutdown(stream->fd, SHUT_WR);
    stream->is_shut = true;
    return true;
}

size_t stream_peek(struct stream *stream, void *bytes, size_t size)
{
    ssize_t length = recv(stream->fd, bytes, size, MSG_PEEK);
    stream->peer_has_closed |= length == 0 || (length < 0 && errno != EAGAIN);
    return (size_t)MAX(length, 0);
}

int stream_take_error(const struct stream *stream)
{
    int error = 0;
    getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
    return error;
}

enum progress stream_handshake(struct stream *stream, const char **cause)
{
    int result = SSL_do_handshake(stream->tls);
    if (result == 1) {
        /*
         * We send nothing after a client's Finished. One that uses Nagle's algorithm would hold its
         * request back until our delayed ACK, 40 ms later.
         */
        setsockopt(stream->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
        ERR_clear_error();
        stream->may_read = stream->may_write = true;
        return PROGRESS_DONE;
    }
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    if (as_system_result(stream, result) < 0 && errno == EAGAIN)
        return PROGRESS_WAITING;
    long verified = SSL_get_verify_result(stream->tls);
    *cause = verified != X509_V_OK ? X509_verify_cert_error_string(verified)
             : reason              ? reason
                                   : "the peer closed the connection";
    return PROGRESS_FAILED;
}
