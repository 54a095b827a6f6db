/* An open sandbox, for the files of this folder. */
#pragma once

#include "engine/engine.h"
#include "sandbox/ask/questions.h"
#include "sandbox/event_sink.h"
#include "sandbox/jobs.h"
#include "sandbox/sandbox.h"
#include "sandbox/socket_owner.h"

struct sandbox {
    const struct sandbox_options *options;
    struct engine engine;
    struct event_sink sink;
    int log; /* -1 for none */
    time_t started;
    bool is_open;     /* sandbox_open has succeeded */
    string_list gaps; /* for the `start` event */

    int signals;           /* a signalfd */
    sigset_t signal_mask;  /* the caller's, which commands get */
    bool ignores_children; /* the caller had SIGCHLD ignored */
    bool has_signals;      /* it has not yet been read to its end */
    bool engine_has_news;  /* its next_event has not yet given 0 */
    bool is_gathering;     /* the helper's events are left to collect for a moment */

    int control; /* the listener for ps, kill, reload and log */
    int named;   /* a second, whose address needs no search; -1 unless the sandbox stays */
    int killer;  /* a `bpfsbx kill` that waits for the end, or -1 */

    bool has_lost_lifeline;
    bool has_warned; /* of a repository, as it closed */

    int spawner; /* its socket; -1 unless the sandbox stays */
    struct jobs jobs;
    struct socket_owner last_owner; /* of the gateway's decision that is being logged */

    struct questions questions;

    struct policy *updated; /* the policy in force, if it is not the first */
    string_list added;      /* the options and values of each update so far */

    const char *program;         /* the first command's, or NULL */
    char *search_path;           /* its PATH, or NULL */
    struct git_watch *git_watch; /* the index as it was before that command */
};

static inline const struct policy *sandbox_policy(const struct sandbox *sandbox)
{
    return sandbox->updated ? sandbox->updated : sandbox->options->policy;
}

/* Starts the gateway if the policy needs one, or gives it the new rules. */
int sandbox_update_gateway(struct sandbox *sandbox, const struct policy *policy,
                           struct error *error);
/* Serves one request on a control socket. */
void sandbox_answer(struct sandbox *sandbox, int listener);
/* Logs every decision that has been made so far. */
void sandbox_collect_decisions(struct sandbox *sandbox);

/* All but the command. */
struct start_event sandbox_start_event(const struct sandbox *sandbox);
/* Logs the `start` event, and notes what the notices at the end need. */
void sandbox_note_start(struct sandbox *sandbox, char *const *arguments, char *const *environment);
/* A command's variables. The last two are as in environment_options. */
string_list sandbox_environment(const struct sandbox *sandbox, const char *directory,
                                char *const *added);
