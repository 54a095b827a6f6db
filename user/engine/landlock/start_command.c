#include "engine/landlock/start.h"

#include <string.h>

#include "engine/spawn_protocol.h"

static int send_start(int socket, int id, const struct spawn_request *request, int result_end)
{
    AUTO_CLOSE int memory = spawn_write_request(request);
    if (memory < 0)
        return memory;
    const struct inherited_fds *inherited = request->fds;
    struct command_start start = {.id = id, .count = (int)inherited->count};
    int fds[START_FIRST_INHERITED + MAX_INHERITED_FDS] = {
        [START_REQUEST] = memory, [START_RESULT] = result_end};
    for (size_t i = 0; i < inherited->count; i++)
        fds[START_FIRST_INHERITED + i] = start.numbers[i] = inherited->items[i];
    return message_send(socket, INIT_START,
                        &(struct buffer){.data = (char *)&start, .length = sizeof(start)}, fds,
                        START_FIRST_INHERITED + inherited->count);
}

int landlock_start_command(struct engine *engine, const struct spawn_request *request, int *status,
                           struct error *error)
{
    struct landlock_state *state = engine->state;
    *status = EXIT_REFUSED;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int from_command = ends[0];
    int id = ++state->last_id;
    int result = send_start(state->link.socket, id, request, ends[1]);
    close_fd(&ends[1]);
    if (result < 0)
        return error_set(error, -result, "cannot pass the command to bpfsbx-init: %s",
                         strerror(-result));
    /* No message means success, or that init has died, which next_event then reports. */
    AUTO(message_free) struct message reply = {0};
    if (message_receive(from_command, &reply) < 0) {
        VECTOR_PUSH(&state->link.commands)->id = id;
        return id;
    }
    *status = -message_take_result(&reply, error);
    return -ENOEXEC;
}
