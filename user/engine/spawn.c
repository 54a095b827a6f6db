#include "engine/spawn.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/program_path.h"
#include "base/text.h"

static int close_others_on_exec(const struct inherited_fds *fds)
{
    int result = close_range(STDIO_COUNT, ~0U, CLOSE_RANGE_CLOEXEC);
    for (size_t i = STDIO_COUNT; result == 0 && i < fds->count; i++)
        result = fcntl(fds->items[i], F_SETFD, 0);
    return result;
}

const char *spawn_search_path(char *const *environment)
{
    for (; *environment; environment++)
        if (text_starts_with(*environment, "PATH="))
            return *environment + strlen("PATH=");
    return NULL;
}

int spawn_exec(const struct spawn_request *request, struct error *error)
{
    if (close_others_on_exec(request->fds) < 0) {
        error_format_errno(error, "cannot prepare the command's process");
        return EXIT_REFUSED;
    }
    if (request->directory && chdir(request->directory) < 0) {
        error_format_errno(error, "cannot enter %s in the sandbox", request->directory);
        return EXIT_REFUSED;
    }
    if (request->ignores_children)
        (void)signal(SIGCHLD, SIG_IGN);
    (void)sigprocmask(SIG_SETMASK, request->signal_mask, NULL);

    const char *name = request->arguments[0];
    char found[PATH_MAX];
    const char *program = program_search(name, spawn_search_path(request->environment), found);
    if (program)
        execvpe(program, request->arguments, request->environment);
    if (program && (errno != ENOENT || access(program, F_OK) == 0)) {
        error_format_errno(error, "cannot run %s", program);
        return EXIT_CANNOT_RUN;
    }
    error_format(error, "%s: command not found", name);
    return EXIT_NOT_FOUND;
}

/* The copy cannot take a number that has been installed, since each of those is in use. */
static bool vacate(int *fd, int number)
{
    int copy = *fd == number ? fcntl(*fd, F_DUPFD_CLOEXEC, 0) : *fd;
    if (copy >= 0)
        *fd = copy;
    return copy >= 0;
}

int spawn_install_fds(const struct inherited_fds *numbers, int *fds, int *other)
{
    for (size_t i = 0; i < numbers->count; i++) {
        int number = numbers->items[i];
        for (size_t later = i; later < numbers->count; later++)
            if (!vacate(&fds[later], number))
                return -1;
        if (!vacate(other, number) || dup2(fds[i], number) < 0)
            return -1;
    }
    return 0;
}
