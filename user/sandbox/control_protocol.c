#include "sandbox/control_protocol.h"

#include <string.h>

bool message_read_words(const struct message *message, string_list *out)
{
    const struct buffer *body = &message->body;
    if (!body->length || body->data[body->length - 1])
        return false;
    for (size_t at = 0; at < body->length; at += strlen(body->data + at) + 1)
        string_list_add(out, body->data + at);
    return true;
}
