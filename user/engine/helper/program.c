#include "engine/helper/program.h"

#include <sys/wait.h>

#include "base/sibling.h"
#include "ipc/message.h"

int helper_program_open(struct error *error)
{
    static int program = -1;
    if (program < 0)
        program = sibling_open(HELPER_PROGRAM, error);
    return program;
}

static _Noreturn void become_helper(int program, int socket, char *const *arguments)
{
    char *environment[] = {getenv("BPFSBX_DEBUG") ? "BPFSBX_DEBUG=1" : NULL, NULL};
    if (dup2(socket, STDIN_FILENO) >= 0)
        fexecve(program, arguments, environment);
    struct error error;
    message_reply(socket, error_errno(&error, "cannot run " HELPER_PROGRAM), &error, NULL, -1);
    _exit(EXIT_REFUSED);
}

static int await_result(int socket, struct error *error)
{
    AUTO(message_free) struct message reply = {0};
    int result = message_receive(socket, &reply);
    if (result < 0)
        return error_set(error, -result, HELPER_PROGRAM " %s",
                         result == -EPROTONOSUPPORT ? HELPER_MISMATCH : "ended without an answer");
    if ((result = message_take_result(&reply, error)) < 0)
        return result;
    struct cursor body = fields_open(&reply.body);
    return (int)field_number(&body);
}

int helper_program_run(const char *command, const char *argument, int *kept, struct error *error)
{
    int program = helper_program_open(error);
    int ends[2];
    if (program < 0)
        return program;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(error, "cannot start " HELPER_PROGRAM);
    if (pid == 0)
        become_helper(program, far,
                      (char *[]){HELPER_PROGRAM, (char *)command, (char *)argument, NULL});
    close_fd(&far);
    int result = await_result(near, error);
    if (result >= 0 && kept) {
        *kept = take_fd(&near);
        return result;
    }
    close_fd(&near);
    (void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return result;
}
