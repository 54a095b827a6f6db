#include "engine/landlock/link.h"

#include <sys/wait.h>

#include "log/protocol.h"

enum {
    /* More than a socket holds by default, so that a stop is read with what came after it. */
    BYTES_AT_ONCE = 256 << 10
};

struct running_command *link_find_command(struct init_link *link, int id)
{
    VECTOR_FOR_EACH (command, &link->commands)
        if (command->id == id)
            return command;
    return NULL;
}

void link_report_set_aside(const void *context, struct decision *decision)
{
    const struct engine_listener *listener = ((const struct init_link *)context)->listener;
    report("%s is protected, and %s", decision->target, decision->reason);
    listener->on_decision(listener->context, decision);
}

static void note_status(struct init_link *link, struct cursor *body)
{
    struct command_status status;
    field_bytes(body, &status, sizeof(status));
    struct running_command *command = link_find_command(link, status.id);
    if (!command)
        return;
    command->wait_status = status.wait_status;
    /* A SIGCONT that was still on its way has ended that stop. */
    command->has_event = WIFSTOPPED(status.wait_status)
                             ? status.continues == command->continues_sent
                             : !WIFCONTINUED(status.wait_status);
}

static int handle(struct init_link *link, uint16_t type, struct cursor *body, struct error *error)
{
    struct decision decision;
    if (type == INIT_STATUS)
        note_status(link, body);
    else if (type == INIT_DECISION && decision_read(body, &decision))
        link->listener->on_decision(link->listener->context, &decision);
    else if (type == INIT_SET_ASIDE && decision_read(body, &decision))
        link_report_set_aside(link, &decision);
    else
        return error_set(error, ECANCELED, "%s, so the command is ended",
                         type == INIT_FAILURE ? field_text(body) : "init sent a malformed message");
    return 0;
}

int link_receive(struct init_link *link, struct error *error)
{
    char chunk[4096];
    ssize_t length = 1;
    while (length > 0 && link->received.length < BYTES_AT_ONCE)
        if ((length = recv(link->socket, chunk, sizeof(chunk), MSG_DONTWAIT)) > 0)
            buffer_add(&link->received, chunk, (size_t)length);
    link->has_closed = length == 0 || (length < 0 && errno != EAGAIN);

    int result = length > 0;
    struct cursor rest = fields_open(&link->received);
    struct cursor body;
    size_t handled = 0;
    for (uint16_t type; message_next(&rest, &type, &body) == 0;) {
        handled = link->received.length - rest.left;
        if (handle(link, type, &body, error) < 0)
            result = -ECANCELED;
    }
    buffer_drop_front(&link->received, handled);
    uint64_t lost = atomic_exchange(&link->shared->lost_decisions, 0);
    if (lost)
        link->listener->on_lost(link->listener->context, lost);
    return result;
}
