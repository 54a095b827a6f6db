#include "sandbox/control_protocol.h"

#include <string.h>

#include "ipc_version.h"

void control_reply_unversioned(int socket, int result, const char *text)
{
    AUTO_BUFFER struct buffer body = {0};
    buffer_add(&body, &(int32_t){-result}, sizeof(int32_t));
    buffer_add(&body, text, strlen(text) + 1);
    field_add_number(&body, IPC_VERSION);
    (void)message_send_unversioned(socket, MESSAGE_REPLY, &body);
}

bool control_is_own_release(const struct message *reply)
{
    struct cursor body = fields_open(&reply->body);
    (void)cursor_take(&body, strlen(buffer_text(&reply->body)) + 1);
    return field_number(&body) == IPC_VERSION;
}

bool message_read_words(const struct message *message, string_list *out)
{
    const struct buffer *body = &message->body;
    if (!body->length || body->data[body->length - 1])
        return false;
    for (size_t at = 0; at < body->length; at += strlen(body->data + at) + 1)
        string_list_add(out, body->data + at);
    return true;
}
