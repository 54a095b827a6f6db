/* The input is what a task sends after HTTP/2's preface, and what a server sends. */
#include <assert.h>
#include <fcntl.h>
#include <nghttp2/nghttp2.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "gateway/http2/downstream.h"
#include "gateway/http2/upstream.h"
#include "gateway/http_body.h"

static struct gateway gateway;
static struct connection model = {.gateway = &gateway, .name = "a.test", .port = 443};

/* The one rule reads bodies and lists no value, so nothing is allowed and nothing is dialed. */
static void set_up(void)
{
    static struct json_rule json = {.pointer = "/a"};
    static struct request_rule entry = {.method = "*", .path = "/**", .json = {&json, 1, 1}};
    static struct name_rule rule = {
        .name = "a.test", .port = 443, .requests = {&entry, 1, 1}, .origin.text = "rule"};
    gateway.rules.policy.names.items = &rule;
    gateway.rules.policy.names.count = 1;
    assert(dup2(open("/dev/null", O_WRONLY), GATEWAY_FD_CHANNEL) >= 0);
    gateway.events = event_base_new();
    signal(SIGPIPE, SIG_IGN);
}

static int open_socket(struct connection *connection, struct stream *stream)
{
    int ends[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    stream_open(stream, gateway.events, ends[0], connection_run, connection);
    return ends[1];
}

static void settle(int fd)
{
    char bytes[1 << 16];
    do
        event_base_loop(gateway.events, EVLOOP_NONBLOCK);
    while (read(fd, bytes, sizeof(bytes)) > 0);
}

/* In pieces, so that exchanges run between frames. Every connection must end with its socket. */
static void feed(int fd, const uint8_t *data, size_t size)
{
    size_t step = 16 + size / 16 + data[size - 1];
    for (size_t at = 0; at < size; at += step) {
        settle(fd);
        (void)send(fd, data + at, size - at < step ? size - at : step, 0);
    }
    settle(fd);
    close(fd);
    for (int turns = 0; gateway.connection_count; turns++) {
        assert(turns < 100);
        event_base_loop(gateway.events, EVLOOP_NONBLOCK);
    }
}

/* Stands in for an exchange. Whatever the server sends, the pipe holds one response at most. */
static enum step check_response(struct connection *connection)
{
    struct stream *server = &connection->server;
    stream_send(server);
    stream_receive(server);
    if (!server->is_at_end)
        return STEP_WAIT;
    struct http_head head = {0};
    while (head.status < 200) {
        size_t size =
            http_head_size(queue_front(&server->in), queue_length(&server->in), &(size_t){0});
        if (!size || http_parse_response(queue_front(&server->in), size, &head))
            return STEP_CLOSE;
        queue_drop(&server->in, size);
    }
    struct http_body body = http_body_of_response(&head, false);
    assert(body.state != BODY_UNTIL_CLOSE);
    struct queue data = {0};
    assert(!http_body_decode(&body, &server->in, &data));
    queue_free(&data);
    assert(body.state == BODY_TRAILERS || !queue_length(&server->in));
    return STEP_CLOSE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!gateway.events)
        set_up();
    if (!size)
        return 0;
    struct connection *connection = connection_new_like(&model);
    int fd = open_socket(connection, &connection->client);
    http2_downstream_start(connection);
    (void)send(fd, NGHTTP2_CLIENT_MAGIC, NGHTTP2_CLIENT_MAGIC_LEN, 0);
    feed(fd, data, size);

    connection = connection_new_like(&model);
    fd = open_socket(connection, &connection->server);
    http2_upstream_adopt(connection);
    queue_add_text(&connection->server.out, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
    connection->phase = check_response;
    connection_run(connection);
    feed(fd, data, size);
    return 0;
}
