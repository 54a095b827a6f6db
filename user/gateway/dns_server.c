#include "gateway/dns_server.h"

#include "base/address.h"
#include "gateway/dns_answer.h"
#include "gateway/stream.h"

enum {
    MAX_QUERY_SIZE = 4096,
    MAX_STREAM_CLIENTS = 256,
    STREAM_IDLE_SECONDS = 10,
};

struct datagram_client {
    int fd;
    union socket_address address;
    socklen_t address_length;
};

struct stream_client {
    struct gateway *gateway;
    struct gateway_client place;
    struct stream stream;
    struct event *idle;
    size_t pending; /* queries that are held, or that the resolver still has */
};

static size_t stream_client_count;

static void send_datagram(void *context, const uint8_t *reply, size_t length)
{
    AUTO_FREE struct datagram_client *client = context;
    if (length)
        sendto(client->fd, reply, length, 0, &client->address.any, client->address_length);
}

void dns_server_read_datagram(struct gateway *gateway, int fd)
{
    uint8_t query[MAX_QUERY_SIZE];
    struct datagram_client *client = xcalloc(1, sizeof(*client));
    *client = (struct datagram_client){.fd = fd, .address_length = sizeof(client->address)};
    ssize_t length =
        recvfrom(fd, query, sizeof(query), 0, &client->address.any, &client->address_length);
    struct gateway_client place;
    if (length > 0 &&
        admission_of_datagram(gateway, fd, &client->address.any, query, (size_t)length, &place))
        dns_answer(gateway, query, (size_t)length, &place, send_datagram, client);
    else
        free(client);
}

static void free_if_unused(struct stream_client *client)
{
    if (client->pending || stream_is_open(&client->stream))
        return;
    event_free(client->idle);
    free(client);
    stream_client_count--;
}

static void queue_reply(void *context, const uint8_t *reply, size_t length)
{
    struct stream_client *client = context;
    client->pending--;
    if (!stream_is_open(&client->stream)) {
        free_if_unused(client);
        return;
    }
    if (length) {
        uint16_t prefix = htons((uint16_t)length);
        queue_add(&client->stream.out, &prefix, sizeof(prefix));
        queue_add(&client->stream.out, reply, length);
    }
    event_active(client->stream.event, EV_WRITE, 0);
}

static void close_client(void *context)
{
    struct stream_client *client = context;
    stream_close(&client->stream);
    evtimer_del(client->idle);
    free_if_unused(client);
}

static void on_idle(evutil_socket_t fd, short what, void *client)
{
    (void)fd;
    (void)what;
    close_client(client);
}

static bool answer_next(struct stream_client *client)
{
    struct queue *in = &client->stream.in;
    struct cursor bytes = {.at = (const uint8_t *)queue_front(in), .left = queue_length(in)};
    struct cursor query = cursor_block(&bytes, 2);
    if (query.overrun)
        return false;
    client->pending++;
    dns_answer(client->gateway, query.at, query.left, &client->place, queue_reply, client);
    queue_drop(in, queue_length(in) - bytes.left);
    evtimer_add(client->idle, &(struct timeval){.tv_sec = STREAM_IDLE_SECONDS});
    return true;
}

/* Queuing a reply schedules this again, so one read for each call is enough. */
static void serve_stream(void *context)
{
    struct stream_client *client = context;
    struct stream *stream = &client->stream;
    stream_send(stream);
    if (queue_length(&stream->out))
        return;
    stream_receive(stream);
    while (answer_next(client))
        ;
    if (stream->is_at_end && !client->pending && !queue_length(&stream->out))
        close_client(client);
}

void dns_server_adopt(struct gateway *gateway, int fd, const struct arrival *arrival)
{
    if (stream_client_count == MAX_STREAM_CLIENTS) {
        close(fd);
        return;
    }
    stream_client_count++;
    struct stream_client *client = xcalloc(1, sizeof(*client));
    client->gateway = gateway;
    client->place = arrival->client;
    client->idle = evtimer_new(gateway->events, on_idle, client);
    evtimer_add(client->idle, &(struct timeval){.tv_sec = STREAM_IDLE_SECONDS});
    stream_open(&client->stream, gateway->events, fd, serve_stream, client);
}
