/* What ps, kill, reload and log may ask of a launcher or the daemon. */
#pragma once

#include "base/alloc.h"
#include "ipc/message.h"

/* Each holds a name and then any options, with a NUL after every word. Each gets one reply. */
enum control_message {
    MESSAGE_DESCRIBE = MESSAGE_FIRST_TYPE, /* the reply holds a JSON array */
    MESSAGE_KILL,
    MESSAGE_RELOAD, /* the reply holds any warnings, each with a NUL after it */
    MESSAGE_FOLLOW, /* the log's lines follow the reply */
};

/* False unless there is at least one word. */
bool message_read_words(const struct message *message, string_list *out);
