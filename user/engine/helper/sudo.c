/*
 * Getting a helper through sudo. sudo closes descriptors and may put a terminal of its own in
 * between, so the helper calls back on a socket, and sudo is gone before the command starts.
 */
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "engine/helper/helper.h"

const char *helper_find_sudo(struct error *error)
{
    /* Not from PATH, which may lead into a workspace that an earlier sandbox could write. */
    static const char *const places[] = {"/usr/bin/sudo", "/bin/sudo", "/usr/local/bin/sudo",
                                         "/run/wrappers/bin/sudo"};
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0) {
        error_format(error, "sudo cannot give it under no_new_privs");
        return NULL;
    }
    for (size_t i = 0; i < ARRAY_SIZE(places); i++)
        if (access(places[i], X_OK) == 0)
            return places[i];
    error_format(error, "sudo is not installed");
    return NULL;
}

/* Gives its exit status, or -errno if it could not be run. */
static int run_sudo(char *word, struct error *error)
{
    const char *sudo = helper_find_sudo(error);
    if (!sudo)
        return -EPERM;
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return error_errno(error, "cannot find bpfsbx's own program");
    /* A sudoers file may allow only bpfsbx itself, whose `keeper` command becomes the helper. */
    char *arguments[] = {"sudo", "--", self, "keeper", word, NULL};
    /* The command's input is not sudo's to read; a password comes from the terminal itself. */
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    AUTO_FREE char *terminal = xasprintf("TERM=%s", getenv("TERM") ? getenv("TERM") : "dumb");
    pid_t pid = 0;
    int failure = posix_spawn(&pid, sudo, &streams, NULL, arguments, (char *[]){terminal, NULL});
    posix_spawn_file_actions_destroy(&streams);
    if (failure)
        return error_set(error, failure, "sudo cannot be run: %s", strerror(failure));
    int status;
    return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && WIFEXITED(status)
               ? WEXITSTATUS(status)
               : 1;
}

int helper_start_with_sudo(struct error *error)
{
    /* With only a family given, the kernel picks a free abstract name. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(address);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (void *)&address, sizeof(sa_family_t)) < 0 ||
        listen(listener, SOMAXCONN) < 0 || getsockname(listener, (void *)&address, &size) < 0)
        return error_errno(error, "cannot listen for the privileged part");
    int result = run_sudo(address.sun_path + 1, error);
    if (result > 0)
        return error_set(error, EPERM, "sudo did not give it");
    if (result < 0)
        return result;
    for (;;) {
        AUTO_CLOSE int helper = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (helper < 0)
            return error_errno(error, "the privileged part did not call back");
        if (socket_peer(helper).uid == 0)
            return take_fd(&helper);
    }
}
