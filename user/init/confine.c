#include "init/confine.h"

#include <string.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "init/capabilities.h"
#include "init/filter.h"
#include "init/ruleset.h"

/* The filter may send sendmsg(2) to the broker, so init takes the listener with pidfd_getfd(2). */
static int hand_over(int handshake, int listener, struct error *error)
{
    int code = ECHILD;
    if (write(handshake, &listener, sizeof(listener)) > 0)
        (void)TEMP_FAILURE_RETRY(read(handshake, &code, sizeof(code)));
    errno = code;
    return code ? error_errno(error, "cannot supervise the command's system calls") : 0;
}

static int confine(struct init *sandbox, const struct command_fds *fds, struct error *error)
{
    int result = sandbox->ruleset < 0 ? ruleset_build(sandbox, error) : 0;
    if (result < 0)
        return result;
    if (capabilities_limit_thread(0) < 0)
        return error_errno(error, "cannot drop capabilities");
    if ((result = ruleset_enforce(sandbox, &fds->streams, error)) < 0)
        return result;
    /* Until exec this memory belongs to the host's user namespace, where init has no capability. */
    if (sandbox->options.user_namespace >= 0)
        (void)prctl(PR_SET_DUMPABLE, 1);
    AUTO_CLOSE int listener = filter_install(sandbox, error);
    return listener < 0 ? listener : hand_over(fds->handshake, listener, error);
}

/* Gives the status for bpfsbx to exit with. */
static int run(struct init *sandbox, struct command_fds *fds, struct error *error)
{
    if (confine(sandbox, fds, error) < 0)
        return EXIT_REFUSED;
    struct inherited_fds inherited = {.count = fds->streams.count};
    memcpy(inherited.items, fds->streams.numbers, inherited.count * sizeof(int));
    struct spawn_request request = {.fds = &inherited};
    sigset_t mask;
    AUTO_BUFFER struct buffer bytes = {0};
    errno = EPROTO;
    if (lseek(fds->request, 0, SEEK_SET) < 0 || file_read_fd(fds->request, SIZE_MAX, &bytes) < 0 ||
        !init_read_request(&bytes, &mask, &request) ||
        streams_install(&fds->streams, &fds->result) < 0) {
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
    (void)init_try_send(result, MESSAGE_REPLY, body.data, body.length);
}
