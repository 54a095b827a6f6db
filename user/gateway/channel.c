#include "gateway/channel.h"

#include <sys/socket.h>

#include "base/file.h"
#include "gateway/hold.h"
#include "gateway/http2/upstream.h"
#include "gateway/renewal.h"
#include "gateway/tls.h"
#include "log/protocol.h"

static struct {
    struct buffer inbox;
    struct event *event;
    void (*on_close)(struct gateway *);
    bool has_rules;
} channel;

/*
 * The seccomp filter allows write(2) but not the sendmsg(2) of message_send. A failed write means
 * that the launcher has gone, which the next read shows.
 */
static void send_and_free(struct buffer *message)
{
    file_write_all(GATEWAY_FD_CHANNEL, message->data, message->length);
    buffer_free(message);
}

void channel_send_text(enum gateway_message type, const char *text)
{
    struct buffer message = {0};
    gateway_text_write(&message, type, text);
    send_and_free(&message);
}

void channel_send_binding(const struct in6_addr *address, const char *name)
{
    struct buffer message = {0};
    size_t mark = message_begin(&message, GATEWAY_BINDING);
    buffer_add(&message, address, sizeof(*address));
    field_add_text(&message, name);
    message_end(&message, mark);
    send_and_free(&message);
}

bool channel_wants_hold(const struct gateway *gateway, const struct decision *decision)
{
    return gateway->settings.holds_refusals && !gateway->is_lingering &&
           (decision->verdict != VERDICT_ALLOW || decision->error);
}

void channel_ask(const struct gateway_question *question)
{
    struct buffer message = {0};
    gateway_question_write(&message, question);
    send_and_free(&message);
}

void channel_report(const struct gateway *gateway, struct decision decision,
                    const struct gateway_client *client, uint32_t hold)
{
    if (decision.verdict == VERDICT_ALLOW && !decision.error && !gateway->settings.report_allowed)
        return;
    clock_gettime(CLOCK_REALTIME, &decision.time);
    decision.rule = decision.rule ? decision.rule : "default";
    struct buffer message = {0};
    size_t mark = message_begin(&message, GATEWAY_DECISION);
    decision_write(&message, &decision);
    gateway_client_add(&message, client ? client : &(struct gateway_client){0});
    field_add_number(&message, hold);
    message_end(&message, mark);
    send_and_free(&message);
}

void channel_fail(const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    channel_send_text(GATEWAY_FAILURE, buffer_text(&text));
    _exit(EXIT_FAILURE);
}

static bool take_message(struct gateway *gateway, uint16_t type, struct cursor *message)
{
    if (type == GATEWAY_HELLO)
        return true;
    if (type == GATEWAY_SETTINGS && !channel.has_rules)
        return settings_read(message, &gateway->settings);
    if (type == GATEWAY_RELEASE) {
        uint32_t number = field_number(message);
        hold_release(number, field_number(message));
        return !message->overrun;
    }
    if (type == GATEWAY_ROOTS) {
        /* Only a failed reload sends these twice, and no connection has used the first CA. */
        gateway->roots = field_copy_text(message);
        gateway->tls = tls_new(gateway->roots);
        return !message->overrun;
    }
    if (type == GATEWAY_SECRET)
        return renewal_take(gateway, message);
    http2_upstream_retire_all();
    rules_free(&gateway->rules);
    if (type != GATEWAY_RULES || !rules_read(message, &gateway->rules))
        return false;
    if (channel.has_rules)
        channel_send_text(GATEWAY_RULES_APPLIED, "");
    channel.has_rules = true;
    return true;
}

static bool receive(struct gateway *gateway)
{
    char bytes[64 * 1024];
    ssize_t length = TEMP_FAILURE_RETRY(recv(GATEWAY_FD_CHANNEL, bytes, sizeof(bytes), 0));
    if (length <= 0)
        return false;
    buffer_add(&channel.inbox, bytes, (size_t)length);

    struct cursor stream = fields_open(&channel.inbox);
    struct cursor message;
    uint16_t type;
    for (int result; (result = message_next(&stream, &type, &message)) != -EAGAIN;)
        if (result < 0 || !take_message(gateway, type, &message))
            channel_fail(GATEWAY_OTHER_BUILD);
    if (!stream.left)
        buffer_free(&channel.inbox);
    else if (stream.left < channel.inbox.length)
        buffer_drop_front(&channel.inbox, channel.inbox.length - stream.left);
    return true;
}

bool channel_read_config(struct gateway *gateway)
{
    while (!channel.has_rules)
        if (!receive(gateway))
            return false;
    if (gateway->settings.inspects && !gateway->roots)
        channel_send_text(GATEWAY_WANTS_ROOTS, "");
    /* If the command ends first, there may still be data to forward without inspection. */
    while (gateway->settings.inspects && !gateway->roots && receive(gateway))
        continue;
    return true;
}

static void on_readable(evutil_socket_t fd, short what, void *gateway)
{
    (void)fd;
    (void)what;
    if (receive(gateway))
        return;
    event_del(channel.event);
    channel.on_close(gateway);
}

void channel_watch(struct gateway *gateway, void on_close(struct gateway *))
{
    channel.on_close = on_close;
    channel.event =
        event_new(gateway->events, GATEWAY_FD_CHANNEL, EV_READ | EV_PERSIST, on_readable, gateway);
    if (!channel.event || event_add(channel.event, NULL) < 0)
        channel_fail("cannot watch its channel");
}
