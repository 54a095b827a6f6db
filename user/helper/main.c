/*
 * bpfsbx-helper: the one program that serves users without root as root, and the one that has
 * libbpf and the BPF object. It is not setuid, so whoever chooses a command below is root already,
 * or gains nothing. What other users may ask of it is the table in serve.c.
 */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/un.h>

#include "base/descriptors.h"
#include "engine/helper/program.h"
#include "engine/privileged/pins.h"
#include "helper/clients.h"
#include "helper/load.h"
#include "helper/lsm.h"
#include "helper/serve.h"

/* Gives false if `socket` is none, which is how sudo or a shell starts this program. */
static bool send_result(int socket, int result, const struct error *error)
{
    AUTO_BUFFER struct buffer body = {0};
    field_add_number(&body, (uint32_t)result);
    message_reply(socket, result < 0 ? result : 0, error, &body, -1);
    return socket_peer(socket).uid != (uid_t)-1;
}

/* Keeps no terminal, directory or stream of the process that started this one. */
static bool detach(void)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    bool is_done = nothing >= 0 && setsid() >= 0 && chdir("/") == 0;
    for (int fd = 0; is_done && fd < STDIO_COUNT; fd++)
        is_done = dup2(nothing, fd) >= 0;
    return is_done;
}

static int serve_daemon(struct error *error)
{
    (void)close_range(STDIO_COUNT, ~0U, 0);
    int result = helper_program_open(error);
    if (result < 0)
        return result;
    int daemon = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDIO_COUNT);
    if (daemon < 0 || !detach())
        return error_errno(error, "cannot set the helper up");
    send_result(daemon, 0, NULL);
    clients_serve(daemon);
    return 0;
}

/* sudo closes descriptors, so this calls back on an abstract socket. It serves in the background.
 */
static int serve_sudo(const char *name, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof(address.sun_path) - 1);
    memcpy(address.sun_path + 1, name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    AUTO_CLOSE int launcher = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (launcher < 0 || connect(launcher, (void *)&address, size) < 0)
        return error_errno(error, "cannot reach the launcher");
    const char *caller = getenv("SUDO_UID");
    if (geteuid() != 0 || !caller || strtoul(caller, NULL, 10) != socket_peer(launcher).uid)
        return error_set(error, EPERM, "the helper is for 'bpfsbx exec' to start, through sudo");

    /* sudo hangs up its terminal when this process ends, which may be before setsid(2). */
    (void)signal(SIGHUP, SIG_IGN);
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? error_errno(error, "cannot start the helper") : 0;
    if (!detach())
        _exit(EXIT_REFUSED);
    serve_launcher(launcher, NULL);
    _exit(0);
}

static int other_build(struct error *error)
{
    return error_set(error, ENOEXEC, HELPER_PROGRAM " " HELPER_MISMATCH);
}

static int run(const char *command, const char *argument, struct error *error)
{
    if (!strcmp(command, HELPER_COMMAND_DAEMON))
        return serve_daemon(error);
    if (!strcmp(command, HELPER_COMMAND_SUDO))
        return serve_sudo(argument, error);
    if (!strcmp(command, HELPER_COMMAND_LOAD))
        return strcmp(argument, pins_id()) ? other_build(error) : load_programs(false, error);
    if (!strcmp(command, HELPER_COMMAND_LOAD_WITH_SCOPES))
        return strcmp(argument, pins_id()) ? other_build(error) : load_programs(true, error);
    if (!strcmp(command, HELPER_COMMAND_ATTACH))
        return strcmp(argument, pins_id()) ? other_build(error) : load_host_programs(error);
    if (!strcmp(command, HELPER_COMMAND_FIND_LSM))
        return (int)lsm_find();
    if (!strcmp(command, HELPER_COMMAND_TRY_LSM))
        return (int)lsm_try();
    if (!strcmp(command, HELPER_COMMAND_REQUIRE_LSM))
        return lsm_require(error);
    return error_set(error, EINVAL, HELPER_PROGRAM " is for bpfsbx to start");
}

int main(int argc, char **argv)
{
    /* After fexecve(3), some kernels name a process by the number of the descriptor. */
    (void)prctl(PR_SET_NAME, HELPER_PROGRAM);
    const char *command = argc > 1 ? argv[1] : "";
    struct error error;
    int result = run(command, argc > 2 ? argv[2] : "", &error);
    if (!send_result(STDIN_FILENO, result, &error) && result < 0)
        report("%s", error.text);
    return result < 0 ? EXIT_REFUSED : 0;
}
