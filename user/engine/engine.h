/*
 * An engine makes the kernel enforce one sandbox's policy. There are two, in bpf/ and landlock/,
 * and each fills in one table of operations. Only engine.c knows which is in use.
 */
#pragma once

#include "base/account.h"
#include "engine/bpf/decode.h"
#include "engine/helper/helper.h"
#include "engine/kind.h"
#include "engine/landlock/probe.h"
#include "engine/route.h"
#include "engine/spawn.h"

/* How well an engine holds a policy on this kernel. */
struct assessment {
    string_list unenforceable; /* "ORIGIN (PATH): why", for each rule that needs --best-effort */
    string_list gaps; /* "name: what", for each way in which the base is held less tightly */
};

/* Where an engine reports to. */
struct engine_listener {
    void (*on_decision)(void *context, const struct decision *decision);
    void (*on_lost)(void *context, uint64_t count);
    event_fn *on_kernel_event; /* a BPF program's decision, which is still to be decoded */
    void *context;
};

/* What these point to must last as long as the engine. */
struct engine_options {
    const struct policy *policy; /* the first; an update does not change this field */
    const struct account *user;  /* who runs the commands */
    const char *name;
    const char *run_directory; /* holds the private HOME and TMPDIR, and is removed at the end */
    bool audit;
    bool explain; /* refused reads must be reported, even where that costs time */
    bool log_allowed;
    bool reports_changes; /* those to files that it allows, even without log_allowed */
    bool best_effort;
    bool stays; /* its one command is the spawner, and decisions name the reaper above the task */
    struct engine_listener listener;
};

/* A command has stopped or ended. */
struct command_event {
    int id;
    int wait_status;
};

/* The descriptors of a command that the spawner is about to start. */
struct lent_streams {
    uint32_t id;
    size_t count;
    const int *fds;
    const int *numbers; /* that they get in the command */
};

enum {
    ENGINE_WAIT_FDS = 2
};

struct engine {
    const struct engine_operations *operations;
    struct engine_options options;
    struct helper *helper;   /* the bpf engine's privileged side; NULL on the landlock engine */
    struct limiter *limiter; /* holds the limits where there is no helper; NULL without limits */
    pid_t first_process;     /* with no helper, `create` sets it: the ancestor of all commands */
    int wait_fds[ENGINE_WAIT_FDS]; /* readable when next_event has work; -1 where there is none */
    unsigned own_tasks;     /* the engine's in the cgroup, which a limit must leave room for */
    VECTOR(pid_t) children; /* the commands that the launcher itself is to wait for */
    void *state;            /* the operations' own */
};

/* Those that can fail give -errno and fill in the error. */
struct engine_operations {
    const char *name;
    bool updates_files; /* else `update` takes new file rules only in audit mode */
    bool has_broker;    /* it makes the socket calls for the task */

    /* Needs no privilege and no engine. With a NULL policy, gives the gaps of every run. */
    int (*assess)(const struct policy *policy, bool audit, struct assessment *out,
                  struct error *error);
    /* Puts the first policy in force, once the run directory exists. */
    int (*create)(struct engine *engine, const struct gateway_routing *routing,
                  struct error *error);
    /*
     * Starts a command, and gives an id above 0 once it has passed exec(2). On failure, `status` is
     * what bpfsbx should exit with. Call it with all signals blocked.
     */
    int (*enter)(struct engine *engine, const struct spawn_request *request, int *status,
                 struct error *error);
    /* Does for those what `enter` does for its own, until `recall`. Both may be NULL. */
    int (*lend)(struct engine *engine, const struct lent_streams *streams, struct error *error);
    void (*recall)(struct engine *engine, uint32_t id);
    /* Reports the decisions that have been made so far. Call next_event afterwards. */
    void (*flush)(struct engine *engine);
    void (*signal)(struct engine *engine, int id, int number);
    /*
     * Never blocks. Gives 1 and an event, or 0 if there is none, or -errno if the sandbox must end.
     * Call it until it gives 0 whenever SIGCHLD arrives or one of wait_fds is readable.
     */
    int (*next_event)(struct engine *engine, struct command_event *out, struct error *error);
    /* Replaces the rules in one step. On failure the old ones stay. The policy must last. */
    int (*update)(struct engine *engine, const struct policy *policy,
                  const struct gateway_routing *routing, struct error *error);
    /*
     * Ends all that runs, reports the last decisions and removes the run directory, even if
     * `create` failed or was never called. Only an engine with a helper has counts to give.
     */
    struct limit_counts (*destroy)(struct engine *engine);
};

/*
 * Settles KIND_AUTO, and gets whatever privilege the engine or the limits need, so sudo may ask for
 * a password here. Nothing is enforced until `create`.
 */
int engine_open(enum engine_kind wanted, const struct engine_options *options, struct engine *out,
                struct error *error);
/*
 * Applies the first policy's limits, between `create` and the first command. Each that cannot be
 * enforced here is added to the list, with the reason.
 */
int engine_limit(struct engine *engine, string_list *unenforceable, struct error *error);
int engine_lend_streams(struct engine *engine, const struct lent_streams *streams,
                        struct error *error);
void engine_recall_streams(struct engine *engine, uint32_t id);
/* Calls `destroy`, and removes the limits' cgroup. */
struct limit_counts engine_close(struct engine *engine);

/* What KIND_AUTO would give. It asks the daemon for real, but loads no more than a trial program.
 */
enum engine_kind engine_foresee(const struct engine_options *options);
/* Lists the limits that the landlock engine could not enforce. Gives whether it would call sudo. */
bool engine_foresee_limits(const struct policy *policy, string_list *unenforceable);
/* As in "with namespaces and the broker". */
const char *engine_describe_path(const struct landlock_support *support);

/* Not for KIND_AUTO. */
const struct engine_operations *engine_operations_of(enum engine_kind kind);
void assessment_free(struct assessment *assessment);
