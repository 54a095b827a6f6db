/* The state of a running `bpfsbx exec`, and the parts of it that a reload uses again. */
#pragma once

#include <signal.h>

#include "engine/landlock/landlock.h"
#include "sandbox/event_sink.h"
#include "sandbox/run.h"

struct launcher {
    const struct run_options *options;
    struct helper *helper;
    struct event_sink sink;
    struct landlock *landlock;
    string_list gaps;
    time_t started;
    uint64_t deadline_ms; /* on the monotonic clock; 0 for none */
    int control;
    int killer;        /* a `bpfsbx kill` that waits for the end, or -1 */
    string_list added; /* options and their values, from each reload so far */
    struct policy *reloaded;
    bool ignores_children;
    sigset_t signal_mask;
};

static inline const char *launcher_engine_name(const struct launcher *launcher)
{
    return launcher->helper->kind == KIND_BPF ? "bpf" : "landlock";
}

/* Everything between getting a helper and starting the command. */
int launcher_prepare(struct launcher *launcher, struct error *error);
/* Starts the gateway or gives it the new rules, and then does the same for the kernel. */
int launcher_apply(struct launcher *launcher, const struct policy *policy, struct error *error);

/* Serves one request on the control socket. */
void launcher_answer(struct launcher *launcher);
/* Reads the policy again with more options. On failure the old one stays. */
int launcher_reload(struct launcher *launcher, char *const *words, size_t count,
                    struct error *error);
