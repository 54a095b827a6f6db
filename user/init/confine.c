#include "init/confine.h"

#include <string.h>
#include <sys/prctl.h>

#include "engine/spawn_protocol.h"
#include "init/filter.h"
#include "init/ruleset.h"

static int confine(const struct init *sandbox, int handover, struct error *error)
{
    /* Without a pid namespace, nothing else ends it if init and the launcher are killed at once. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return error_errno(error, "cannot tie the command to init");
    if (sandbox->group && setpgid(0, sandbox->group) < 0)
        return error_errno(error, "cannot join the caller's process group");
    int result = sandbox->options.mode.audit ? 0 : ruleset_enforce(sandbox->ruleset, error);
    return result < 0 ? result : filter_install(sandbox, handover, error);
}

/* Gives the status for bpfsbx to exit with. */
static int run(struct init *sandbox, struct command_fds *fds, struct error *error)
{
    if (confine(sandbox, fds->handover, error) < 0)
        return EXIT_REFUSED;
    struct inherited_fds inherited = {.count = fds->streams.count};
    memcpy(inherited.items, fds->streams.numbers, inherited.count * sizeof(int));
    struct spawn_request request = {.fds = &inherited};
    sigset_t mask;
    if ((errno = -spawn_read_request(fds->request, &mask, &request)) ||
        spawn_install_fds(&inherited, fds->streams.fds, &fds->result) < 0) {
        error_format_errno(error, "cannot prepare the command's process");
        return EXIT_REFUSED;
    }
    (void)setrlimit(RLIMIT_NOFILE, &sandbox->file_limit);
    return spawn_exec(&request, error);
}

void confine_and_exec(struct init *sandbox, struct command_fds *fds)
{
    struct error error;
    int status = run(sandbox, fds, &error);
    confine_report_failure(fds->result, status, &error);
    _exit(status);
}

/* The text may quote an argument, and message_reply's sendmsg(2) would pass through the broker. */
void confine_report_failure(int result, int status, const struct error *error)
{
    AUTO_BUFFER struct buffer body = {0};
    buffer_add(&body, &status, sizeof(status));
    buffer_add_text(&body, error->text);
    (void)message_try_send(result, MESSAGE_REPLY, body.data, body.length);
}
