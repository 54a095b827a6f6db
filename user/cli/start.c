/* bpfsbx start: a sandbox that stays. */
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/exit_status.h"
#include "base/path.h"
#include "base/sibling.h"
#include "cli/command.h"
#include "cli/detach.h"
#include "cli/kept_fds.h"
#include "cli/launch.h"
#include "cli/running.h"
#include "engine/spawner_protocol.h"
#include "policy/quantity.h"
#include "policy/read/path_syntax.h"
#include "sandbox/control.h"

struct lifetime {
    uint64_t deadline_ms; /* on the monotonic clock; 0 for none */
    uint64_t idle_ms;     /* 0 for no limit */
};

static void print_help(void)
{
    puts("Usage: bpfsbx start [OPTION...]\n\n"
         "Makes a sandbox that stays, and prints its name. 'bpfsbx exec --in NAME' runs commands\n"
         "in it. Its home, temporary files and background jobs last until 'bpfsbx kill NAME',\n"
         "--timeout or --idle.\n\n"
         "      --idle TIME         end it when no command has run for this long\n"
         "      --foreground        do not return; end it when a pipe on standard input closes");
    options_print_help();
    puts("\n--keep-fd and --fail-on-denial apply to each of its commands.\n"
         "Exits with 0 once the sandbox is ready, or 125.\n\n"
         "Example:\n"
         "  bpfsbx start --name dev --profile node --idle 1h\n"
         "  bpfsbx exec --in dev -- npm test\n"
         "  bpfsbx kill dev");
}

static bool names_output_stream(const char *path)
{
    const char *name = path && path_names_descriptor(path) ? path_name(path) : "";
    return !strcmp(name, "stdout") || !strcmp(name, "stderr") || !strcmp(name, "1") ||
           !strcmp(name, "2");
}

static int check_usage(const struct options *options, struct lifetime *out, struct error *error)
{
    static const char *const others[] = {"--in", "--json", NULL};
    if (options->operands[0])
        return error_set(error, EINVAL,
                         "start takes no command; run it with: bpfsbx exec --in NAME -- COMMAND");
    if (!options->foreground && names_output_stream(options->request.log_path))
        return error_set(error, EINVAL,
                         "--log %s: start lets go of that stream when it returns; name a file, or "
                         "give --foreground",
                         options->request.log_path);
    int result = options_refuse(options, "start", others, error);
    if (result == 0 && options->idle &&
        (result = quantity_parse_duration(options->idle, &out->idle_ms, error)) < 0)
        error_format(error, "--idle: %s", error->text);
    if (result == 0 && options->name && running_has(options->name))
        return error_set(error, EEXIST, CONTROL_NAME_IN_USE, options->name);
    return result;
}

static char *find_spawner(struct error *error)
{
    AUTO_FREE char *path = sibling_find(SPAWNER_PROGRAM, error);
    char *resolved = path ? realpath(path, NULL) : NULL;
    if (path && !resolved)
        error_format_errno(error, "cannot find %s", path);
    return resolved;
}

static int keep_fds(const struct options *options, struct launch *launch, struct error *error)
{
    struct inherited_fds *fds = &launch->sandbox.kept;
    int result =
        kept_fds_choose(&options->kept_fds, options->operands, launch->policy.log_path, fds, error);
    if (result < 0)
        return result;
    if (!options->user.is_self)
        kept_fds_share_pipes(fds, options->user.uid);
    /* They now count as the launcher's own, which detaching leaves open. */
    for (size_t i = STDIO_COUNT; i < fds->count; i++)
        (void)fcntl(fds->items[i], F_SETFD, FD_CLOEXEC);
    return 0;
}

static int time_left_ms(const struct sandbox *sandbox, const struct lifetime *lifetime)
{
    uint64_t since = lifetime->idle_ms ? sandbox_idle_since_ms(sandbox) : 0;
    return clock_sooner(lifetime->deadline_ms ? clock_until(lifetime->deadline_ms) : -1,
                        since ? clock_until(since + lifetime->idle_ms) : -1);
}

static struct exit_event await_end(struct sandbox *sandbox, int spawner,
                                   const struct lifetime *lifetime, struct error *error)
{
    const int killed = exit_status_of(W_EXITCODE(0, SIGKILL));
    for (int timeout_ms; (timeout_ms = time_left_ms(sandbox, lifetime)) != 0;) {
        struct sandbox_event event = sandbox_next_event(sandbox, timeout_ms, error);
        int number = (int)event.signal.ssi_signo;
        if (event.kind == SANDBOX_KILL)
            return (struct exit_event){.status = killed, .reason = REASON_KILLED};
        if (event.kind == SANDBOX_FAULT)
            return (struct exit_event){killed, REASON_ERROR, error->text};
        if (event.kind == SANDBOX_SIGNAL &&
            (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT))
            return (struct exit_event){.status = exit_status_of(W_EXITCODE(0, number)),
                                       .reason = REASON_SIGNAL};
        if (event.kind == SANDBOX_COMMAND && !WIFSTOPPED(event.wait_status))
            return (struct exit_event){killed, REASON_ERROR,
                                       SPAWNER_PROGRAM " was killed, so the sandbox is ended"};
        if (event.kind == SANDBOX_COMMAND)
            sandbox_signal(sandbox, spawner, SIGCONT);
    }
    return (struct exit_event){.status = EXIT_TIMED_OUT, .reason = REASON_TIMEOUT};
}

static int launch_and_stay(struct launch *launch, struct lifetime lifetime, bool is_foreground)
{
    struct error error;
    struct detachment detachment;
    if ((is_foreground ? detach_input(&detachment, &error) : detach_begin(&detachment, &error)) <
        0) {
        sandbox_refuse(&launch->sandbox, &error);
        return EXIT_REFUSED;
    }
    launch->sandbox.detaches = !is_foreground;
    launch->sandbox.lifeline = detachment.lifeline;
    launch->sandbox.reports = detachment.reports;
    launch->sandbox.callers_stderr = detachment.callers_stderr;
    struct sandbox *sandbox = sandbox_open(&launch->sandbox);
    if (!sandbox)
        return EXIT_REFUSED;
    int spawner = sandbox_stay(sandbox, &error);
    if (spawner < 0)
        return sandbox_close(sandbox, (struct exit_event){EXIT_REFUSED, REASON_ERROR, error.text});
    if (detach_finish(&detachment, launch->sandbox.name, &error) < 0)
        return sandbox_close(sandbox, (struct exit_event){EXIT_REFUSED, REASON_ERROR, error.text});
    uint64_t timeout_ms = launch->policy.limits.timeout_ms;
    lifetime.deadline_ms = timeout_ms ? clock_now_ms() + timeout_ms : 0;
    return sandbox_close(sandbox, await_end(sandbox, spawner, &lifetime, &error));
}

static int run_start(int argc, char **argv)
{
    struct error error;
    AUTO(options_free) struct options options = {0};
    struct lifetime lifetime = {0};
    int result = options_parse(argc, argv, &options, &error);
    if (result == 0 && options.help) {
        print_help();
        return 0;
    }
    AUTO_FREE char *spawner = NULL;
    if (result < 0 || check_usage(&options, &lifetime, &error) < 0 ||
        !(spawner = find_spawner(&error))) {
        report("%s", error.text);
        return EXIT_REFUSED;
    }
    if (options.name)
        running_print_last_report(options.name);
    options.request.spawner = spawner;
    /* Any later command may ask for --log or --fail-on-denial. */
    options.explain = true;
    AUTO(launch_free) struct launch launch = {0};
    launch_prepare(&options, &launch);
    if (launch_load_policy(&options, &launch, &error) < 0 ||
        keep_fds(&options, &launch, &error) < 0) {
        sandbox_refuse(&launch.sandbox, &error);
        return EXIT_REFUSED;
    }
    return launch_and_stay(&launch, lifetime, options.foreground);
}

const struct command command_start = {"start", "Make a sandbox that stays", run_start};
