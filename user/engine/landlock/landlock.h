/*
 * The engine for kernels without BPF-LSM: Landlock, private namespaces and seccomp hold all but
 * TCP and UDP, which stay with the cgroup programs.
 *
 *   launcher ── init (pid 1 of the sandbox) ── command
 *
 * Init passes signals on, tells when the command stops, and exits with the command's status
 * or 128+N. If the launcher dies, all die. A launcher without root cannot make a pid namespace, so
 * its child enters a user namespace, forks init, and stays between them only to wait.
 *
 * In audit mode landlock_prepare gives NULL, and each function does nothing with NULL.
 */
#pragma once

#include "base/account.h"
#include "base/descriptors.h"
#include "engine/landlock/probe.h"
#include "log/decision.h"
#include "policy/model.h"

struct landlock_assessment {
    string_list
        unenforceable; /* "ORIGIN (PATH): why", for each user's rule that needs --best-effort */
    string_list gaps;  /* "name: what", for each way in which the base is held less tightly */
};

/* Needs no privilege. With no policy, gives the gaps of every run. */
struct landlock_assessment landlock_assess(const struct policy *policy, int abi, bool audit);
void landlock_assessment_free(struct landlock_assessment *assessment);

/* For a root helper: a user namespace that uid owns, with only these ids. A descriptor or -errno.
 */
int landlock_make_user_namespace(uid_t uid, gid_t gid, struct error *error);

struct landlock;

/* The pointers must last until landlock_finish. */
struct landlock_options {
    const struct policy *policy;
    const struct account *user;
    struct inherited_fds fds;
    int abi;
    int user_namespace; /* taken; -1 if the launcher is root */
    bool audit;
    bool log_allowed;
    void (*on_decision)(void *context, const struct decision *decision);
    void (*on_lost)(void *context, uint64_t count);
    void *context;
};

/* In the launcher, before the fork, once the private directories exist. */
int landlock_prepare(const struct landlock_options *options, struct landlock **out,
                     struct error *error);

/* The tasks that the engine itself has in the sandbox. Add them to a `pids` limit. */
unsigned landlock_own_tasks(const struct landlock *sandbox);

/*
 * In the launcher's child: in its cgroup, with signals blocked, before account_become. A root
 * launcher's child must be pid 1 of a new namespace. Returns 0 only in the process that is to
 * become the command. A failure returns in just one process, which should report it and exit as
 * usual. The others close all of the launcher's descriptors by themselves, so a report pipe reaches
 * its end at the command's exec. With a handle that is not NULL, the caller must skip its own
 * PR_SET_PDEATHSIG and getppid check.
 */
int landlock_enter(struct landlock *sandbox, pid_t launcher, struct error *error);
/* After account_become. Applies Landlock and seccomp, and proves that each refuses something. */
int landlock_seal(struct landlock *sandbox, struct error *error);

/* In the launcher, after the fork. */
void landlock_started(struct landlock *sandbox);
/* Has init send it to the command. Not for NULL. */
void landlock_signal(struct landlock *sandbox, int number);
/* The wait status of the command, given that of the launcher's child. */
int landlock_wait_status(const struct landlock *sandbox, int child_status);
/* Readable when the command has stopped or gone on, or -1. */
int landlock_status_fd(const struct landlock *sandbox);
/* Gives whether the last news is that a signal stopped the command. Not for NULL. */
bool landlock_take_stop(struct landlock *sandbox, int *number);

/* For the launcher's loop: readable when there is something to service, or -1. */
int landlock_fd(const struct landlock *sandbox);
/* Passes on decisions. -errno, with the reason, if the sandbox must end. */
int landlock_service(struct landlock *sandbox, struct error *error);
/*
 * Once the cgroup is empty, and before the log closes: passes on the last decisions, sets aside
 * any protected name that is left, and frees the handle.
 */
void landlock_finish(struct landlock *sandbox);
