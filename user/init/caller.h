/* A thread that waits in a system call for the broker's answer. Functions give -errno. */
#pragma once

#include <limits.h>
#include <sys/uio.h>

#include "init/calls.h"
#include "init/state.h"

/*
 * In place of a call's result: the kernel is to run the call as the task made it. The task can
 * change its memory and descriptors before then, so this must not rest on a check of those.
 */
#define CALLER_CONTINUE LONG_MIN
/* The same: the handler has sent the answer. */
#define CALLER_ANSWERED (LONG_MIN + 1)

struct caller {
    const struct init *sandbox;
    struct broker *broker;
    const struct init_rules *rules; /* those in force when the call arrived */
    const struct call_rule *rule;
    int listener;
    struct seccomp_notif call;
    pid_t thread;
};

static inline const struct landlock_mode *caller_mode(const struct caller *caller)
{
    return &caller->sandbox->options.mode;
}

static inline const struct policy *caller_policy(const struct caller *caller)
{
    return &caller->rules->policy;
}

static inline uint64_t caller_argument(const struct caller *caller, unsigned index)
{
    return caller->call.data.args[index];
}

static inline int caller_int(const struct caller *caller, unsigned index)
{
    return (int)caller_argument(caller, index);
}

/* Whether it still waits, and so whether what was read by its id was really its own. */
bool caller_is_waiting(const struct caller *caller);
/* The id of its thread group. */
pid_t caller_process(const struct caller *caller);
/* Its command name, as the log has it. */
char *caller_name(const struct caller *caller);
/* Opens a file of its directory in /proc, such as "cwd". */
int caller_open_entry(const struct caller *caller, const char *name, int flags);
/* A number from /proc/PID/status, such as that after "\nThreads:". 0 if there is none. */
uint64_t caller_status_field(const struct caller *caller, const char *label, int base);

int caller_read(const struct caller *caller, uint64_t address, void *out, size_t size);
/* Reads a string. Gives -ENAMETOOLONG if it does not fit. */
int caller_read_text(const struct caller *caller, uint64_t address, char *out, size_t size);
/* Reads size bytes, from an offset into the pieces. */
int caller_gather(const struct caller *caller, const struct iovec *pieces, size_t count,
                  size_t offset, void *out, size_t size);
int caller_write(const struct caller *caller, uint64_t address, const void *bytes, size_t size);

/* Init's own descriptor for one of the caller's. It needs the mode's can_copy_fds. */
int caller_copy_fd(const struct caller *caller, int fd);
/*
 * Puts a copy of fd in the caller's table as the call's result, and closes fd. The task's close(2)
 * is then the last. `flags` is 0 or O_CLOEXEC.
 */
long caller_return_fd(const struct caller *caller, int fd, int flags);
/* The same, and faster, but the task runs on before fd is closed. Gives CALLER_ANSWERED. */
long caller_answer_with_fd(const struct caller *caller, int fd, int flags);
/* Gives this thread the caller's umask, and a directory of its own, until the handler returns. */
void caller_adopt_umask(const struct caller *caller);

/* 0, or what its call should return because a signal has come for it. */
int caller_interruption(const struct caller *caller);

/*
 * Logs a decision, of which this fills in the verdict, the time and the task. `error` is 0 for what
 * is allowed, which is logged only if that was asked for. Gives -error, or 0 in audit mode.
 */
int caller_decide(const struct caller *caller, struct decision decision, int error);
