#include "cli/pager.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/error.h"

/* With the system's PATH and outside the workspace, where the task may have left a `less`. */
static _Noreturn void become(const char *command, int input)
{
    (void)setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1);
    (void)setenv("LESS", "FRX", 0);
    if (dup2(input, STDIN_FILENO) >= 0 && chdir("/") == 0)
        execl("/bin/sh", "sh", "-c", command, NULL);
    _exit(EXIT_REFUSED);
}

struct pager pager_open(void)
{
    struct pager none = {.fd = STDOUT_FILENO};
    const char *command = getenv("PAGER");
    if (!command)
        command = access("/usr/bin/less", X_OK) == 0 ? "less" : "";
    int ends[2];
    if (!*command || !isatty(STDOUT_FILENO) || pipe2(ends, O_CLOEXEC) < 0)
        return none;
    (void)signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0)
        become(command, ends[0]);
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return none;
    }
    /* The terminal is the pager's until it ends, and so is Ctrl-C. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGINT, SIG_IGN);
    return (struct pager){ends[1], pid};
}

int pager_close(struct pager *pager, int written)
{
    if (!pager->pid)
        return written;
    close_fd(&pager->fd);
    int status = 0;
    (void)waitpid(pager->pid, &status, 0);
    /* Showing nothing must not pass for "nothing changed". */
    if (WIFEXITED(status) && WEXITSTATUS(status) >= EXIT_REFUSED && WEXITSTATUS(status) < 128)
        return -EPIPE;
    return written == -EPIPE ? 0 : written;
}
