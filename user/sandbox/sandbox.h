/*
 * A sandbox's life: open it, spawn commands in it, take its events, update its policy, close it.
 * The process that does this is called the launcher. It holds the log and the gateway, and answers
 * `ps`, `kill`, `reload` and `log -f` while it waits for an event.
 */
#pragma once

#include <sys/signalfd.h>

#include "base/descriptors.h"
#include "engine/kind.h"
#include "log/logger.h"
#include "workspace/load.h"

struct sandbox;

/* These, and what they point to, must last until the sandbox is closed. */
struct sandbox_options {
    const struct policy *policy;
    const struct policy_request *request; /* what the policy was loaded from, for an update */
    enum engine_kind engine;
    const struct account *caller; /* whose rights open the policy, the log and credentials */
    const struct account *user;   /* who runs the commands */
    const char *name;
    const char *ask_with; /* the program that answers questions, or NULL */
    bool audit;
    bool explain; /* refused reads must be reported, even where that costs time */
    bool log_allowed;
    bool runs_several; /* sandbox_spawn may be called more than once */
    bool best_effort;
    bool fail_on_denial;
    bool quiet;
    /* For a sandbox that stays, which the request's `spawner` marks. */
    bool detaches; /* the launcher leaves its session, once sudo can need the terminal no more */
    int lifeline;  /* if above 0, a pipe or socket whose hang-up is a SANDBOX_KILL */
    int reports;   /* if above 0, a file that holds the launcher's stderr, for `kill` to print */
    int callers_stderr;        /* if above 0, where sandbox_open shows progress instead */
    struct inherited_fds kept; /* every command gets those after the standard streams */
};

enum {
    SANDBOX_GRACE_MS = 2000 /* from SIGTERM to SIGKILL at a time-out */
};

enum sandbox_event_kind {
    SANDBOX_NOTHING, /* the wait ended without an event */
    SANDBOX_COMMAND, /* a command stopped or ended */
    SANDBOX_SIGNAL,  /* the launcher got a signal */
    SANDBOX_KILL,    /* `bpfsbx kill` waits for the sandbox to be closed */
    SANDBOX_FAULT,   /* a part that confines the commands is gone, so it must be closed */
};

struct sandbox_event {
    enum sandbox_event_kind kind;
    int command;                    /* with SANDBOX_COMMAND, its id... */
    int wait_status;                /* ...and what waitpid(2) would give */
    struct signalfd_siginfo signal; /* with SANDBOX_SIGNAL */
};

/* A new path for policy_request's run_directory. */
char *sandbox_name_run_directory(void);

/*
 * Puts the policy in force, with no command yet. From here on the launcher's signals are blocked,
 * and come as events. Gives NULL once it has reported and logged a failure.
 */
struct sandbox *sandbox_open(const struct sandbox_options *options);
/* The one that it got, which is never KIND_AUTO. */
enum engine_kind sandbox_engine(const struct sandbox *sandbox);
/* Reports and logs that a sandbox cannot be opened, because it has no policy. */
void sandbox_refuse(const struct sandbox_options *options, const struct error *error);

/*
 * Starts the command with these descriptors, and gives its id. The arguments must last as long as
 * the sandbox. On failure it gives -errno, and `status` is what bpfsbx should exit with.
 */
int sandbox_spawn(struct sandbox *sandbox, char *const *arguments, const struct inherited_fds *fds,
                  int *status, struct error *error);
/*
 * In place of sandbox_spawn: starts the spawner, and gives its id. From then on sandbox_next_event
 * runs the commands of `exec --in`, and gives no event for them.
 */
int sandbox_stay(struct sandbox *sandbox, struct error *error);
/* When the last of those ended, on the monotonic clock. 0 while one runs. */
uint64_t sandbox_idle_since_ms(const struct sandbox *sandbox);
void sandbox_signal(struct sandbox *sandbox, int command, int number);

/* Waits for up to timeout_ms, or without end for -1. A SANDBOX_FAULT fills in the error. */
struct sandbox_event sandbox_next_event(struct sandbox *sandbox, int timeout_ms,
                                        struct error *error);

/*
 * Reads the policy again, with more options and their values. On failure the old one stays. Each
 * warning has a NUL after it.
 */
int sandbox_update(struct sandbox *sandbox, char *const *words, size_t count,
                   struct buffer *warnings, struct error *error);

/*
 * Ends all that still runs, logs how the run ended, prints the summary and frees the sandbox.
 * Gives the status to exit with, which --fail-on-denial may have changed.
 */
int sandbox_close(struct sandbox *sandbox, struct exit_event end);
