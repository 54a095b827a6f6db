/* Making a sandbox one that stays, for `exec --in` to run commands in. */
#include <fcntl.h>

#include "base/clock.h"
#include "base/exit_status.h"
#include "engine/spawner_protocol.h"
#include "sandbox/state.h"

/* The spawner has no use for the launcher's streams, and a task could reach them through it. */
static int start_spawner(struct sandbox *sandbox, int socket, struct error *error)
{
    AUTO_FREE char *number = xasprintf("%d", socket);
    char *arguments[] = {(char *)sandbox->options->request->spawner, number, NULL};
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int streams[STDIO_COUNT];
    for (int fd = 0; fd < STDIO_COUNT; fd++) {
        streams[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDIO_COUNT);
        (void)dup2(null, fd);
    }
    struct inherited_fds fds = {{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, socket},
                                STDIO_COUNT + 1};
    const struct spawn_request request = {.arguments = arguments,
                                          .environment = (char *[]){NULL},
                                          .fds = &fds,
                                          .signal_mask = &sandbox->signal_mask};
    int status;
    int id = null < 0
                 ? error_errno(error, "cannot open /dev/null")
                 : sandbox->engine.operations->enter(&sandbox->engine, &request, &status, error);
    for (int fd = 0; fd < STDIO_COUNT; fd++) {
        (void)dup2(streams[fd], fd);
        close_fd(&streams[fd]);
    }
    return id;
}

int sandbox_stay(struct sandbox *sandbox, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket pair");
    sandbox->spawner = ends[0];
    AUTO_CLOSE int far = ends[1];
    (void)fcntl(sandbox->spawner, F_SETFL, O_NONBLOCK);
    sandbox->sink.observer = jobs_observer(&sandbox->jobs);
    sandbox->jobs.busy_until_ms = clock_now_ms();
    AUTO(string_list_free) string_list environment = sandbox_environment(sandbox, NULL, NULL);
    sandbox_note_start(sandbox, (char *[]){NULL}, environment.items);
    int id = start_spawner(sandbox, far, error);
    /* An engine with no first process has forked the spawner, whose id is then its pid. */
    if (id >= 0)
        jobs_prepare(sandbox, sandbox->engine.first_process ? sandbox->engine.first_process : id);
    return id;
}

uint64_t sandbox_idle_since_ms(const struct sandbox *sandbox)
{
    return jobs_count_running(&sandbox->jobs) ? 0 : sandbox->jobs.busy_until_ms;
}
