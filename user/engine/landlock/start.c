#include "engine/landlock/start.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/sibling.h"
#include "engine/landlock/probe.h"
#include "engine/operations.h"

/* exec(2) with no environment leaves nothing of the launcher's memory in init. */
static int exec_init(struct engine *engine, const struct spawn_request *request, pid_t launcher,
                     struct error *error)
{
    (void)request;
    (void)launcher;
    const struct landlock_state *state = engine->state;
    AUTO_FREE char *path = sibling_find("bpfsbx-init", error);
    if (!path)
        return EXIT_REFUSED;
    if (dup2(state->init_end, INIT_SOCKET) >= 0 && fcntl(INIT_SOCKET, F_SETFD, 0) == 0 &&
        close_range(INIT_SOCKET + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0)
        execve(path, (char *[]){"bpfsbx-init", NULL}, (char *[]){NULL});
    error_format_errno(error, "cannot run %s", path);
    return EXIT_REFUSED;
}

static int set_up(struct engine *engine, const struct init_options *options, struct error *error)
{
    struct landlock_state *state = engine->state;
    int status;
    pid_t child = child_start(engine, NULL, exec_init, true, &status, error);
    close_fd(&state->init_end);
    if (child < 0)
        return child;
    state->init = child;
    AUTO(message_free) struct message reply = {0};
    int result = init_send_setup(state->link.socket, options, &state->layout);
    if (result == 0)
        result = message_receive(state->link.socket, &reply);
    /* The child had to enter a user namespace first. It has cloned init as our child, and exits. */
    if (state->link.shared->init) {
        (void)waitpid(child, NULL, 0);
        state->init = state->link.shared->init;
    }
    if (result == -EPROTONOSUPPORT)
        return error_set(error, -result, "bpfsbx-init and bpfsbx are of different builds");
    return result < 0 ? error_set(error, -result, "cannot start bpfsbx-init: %s", strerror(-result))
                      : message_take_result(&reply, error);
}

int landlock_start_init(struct engine *engine, struct error *error)
{
    const struct engine_options *options = &engine->options;
    struct landlock_state *state = engine->state;
    AUTO_CLOSE int user_namespace = -1;
    int abi = landlock_probe(error);
    int result = abi < 0 ? abi
                         : engine->helper->methods->make_user_namespace(engine->helper,
                                                                        &user_namespace, error);
    if (result < 0)
        return result;
    layout_build(options->policy, options->user, &state->layout);
    AUTO_CLOSE int shared = memfd_create("bpfsbx-shared", MFD_CLOEXEC);
    int ends[2];
    if (shared < 0 ||
        ftruncate(shared, (off_t)(sizeof(struct shared_state) + state->layout.guards.count)) < 0 ||
        !(state->link.shared = init_map_shared(shared, &state->layout)) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot prepare the landlock engine");
    state->link.socket = ends[0];
    state->init_end = ends[1];
    result = set_up(engine,
                    &(struct init_options){options->policy, options->user, abi,
                                           options->log_allowed, shared, user_namespace},
                    error);
    close_fd(&state->layout.disowned_etc);
    return result;
}

static int send_start(int socket, int id, const struct spawn_request *request, int result_end)
{
    AUTO_BUFFER struct buffer bytes = {0};
    init_write_request(&bytes, request);
    AUTO_CLOSE int memory = memfd_create("bpfsbx-command", MFD_CLOEXEC);
    int result = memory < 0 ? -errno : file_write_all(memory, bytes.data, bytes.length);
    if (result < 0)
        return result;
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
