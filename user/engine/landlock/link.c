#include "engine/landlock/link.h"

#include <string.h>
#include <sys/mman.h>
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

/* Takes the result of sending the request. */
static int await_reply(int result, int socket, struct error *error)
{
    AUTO(message_free) struct message reply = {0};
    if (result == 0)
        result = message_receive(socket, &reply);
    if (result == -EPROTONOSUPPORT)
        return error_set(error, -result, "bpfsbx-init and bpfsbx are of different builds");
    if (result < 0)
        return error_set(error, -result, "bpfsbx-init does not answer: %s", strerror(-result));
    return message_take_result(&reply, error);
}

int link_set_up(const struct init_link *link, const struct buffer *body, int shared,
                struct error *error)
{
    return await_reply(message_send(link->socket, INIT_SETUP, body, &shared, 1), link->socket,
                       error);
}

int link_ask(const struct init_link *link, enum init_message type, const struct buffer *body,
             const struct inherited_fds *fds, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int replies = ends[0];
    int all[1 + MAX_INHERITED_FDS] = {ends[1]};
    memcpy(&all[1], fds->items, sizeof(fds->items));
    int result = message_send(link->socket, (uint16_t)type, body, all, 1 + fds->count);
    close_fd(&ends[1]);
    return await_reply(result, replies, error);
}

void link_close(struct init_link *link)
{
    close_fd(&link->socket);
    if (link->shared)
        (void)munmap(link->shared, sizeof(*link->shared));
    buffer_free(&link->received);
    free(link->commands.items);
}
