/* What ps, kill, reload, log and answer may ask of a launcher or the daemon. */
#pragma once

#include "base/alloc.h"
#include "ipc/message.h"

/* Each holds a name and then any options, with a NUL after every word. Each gets one reply. */
enum control_message {
    /*
     * Scripts rely on ps and kill across an upgrade, so these two and their replies never change,
     * and go unversioned. A successful reply holds a text, a NUL and the sender's version. The
     * first release sends only the text, and reads no further than the NUL.
     */
    MESSAGE_DESCRIBE = 7, /* the text is a JSON array */
    MESSAGE_KILL = 8,     /* the text is empty, or what a sandbox that stayed has to report */

    MESSAGE_RELOAD =
        MESSAGE_FIRST_TYPE, /* the reply holds any warnings, each with a NUL after it */
    MESSAGE_FOLLOW,         /* the log's lines follow the reply */
    MESSAGE_ENTER,          /* see enter_protocol.h */
    MESSAGE_ANSWER,         /* the question's id, "allow" or "deny", and maybe "--once" */
    /* As MESSAGE_FOLLOW, if the sandbox asks. It holds the device number of the client's terminal.
     */
    MESSAGE_AWAIT_QUESTIONS,
};

static inline bool control_is_unversioned(unsigned type)
{
    return type == MESSAGE_DESCRIBE || type == MESSAGE_KILL;
}

/* Answers one of those two. The text is an error's if the result is not 0. */
void control_reply_unversioned(int socket, int result, const char *text);
/* Whether such a reply, after message_take_result, came from this release. */
bool control_is_own_release(const struct message *reply);

/* False unless there is at least one word. */
bool message_read_words(const struct message *message, string_list *out);
