#include "init/processes/dumps.h"

#include <fcntl.h>

#include "base/file.h"
#include "init/processes/outsiders.h"

enum {
    /* The kernel takes exactly 1, and not 0, to mean that no handler may be run. */
    NO_HANDLER = 1,
    MAX_PATTERN_BYTES = 4096,
};

bool dumps_hold(const struct landlock_mode *mode)
{
    if (mode->audit)
        return false;
    AUTO_BUFFER struct buffer pattern = {0};
    /* A pattern that cannot be read may name a handler. */
    if (file_read_at(AT_FDCWD, "/proc/sys/kernel/core_pattern", MAX_PATTERN_BYTES, &pattern) == 0 &&
        *buffer_text(&pattern) != '|')
        return false;
    return setrlimit(RLIMIT_CORE, &(struct rlimit){NO_HANDLER, NO_HANDLER}) == 0;
}

/* Gives the answer to a change of the held limit. It is never left to the kernel. */
static long keep_limit(const struct caller *caller, uint64_t new_address, uint64_t old_address)
{
    struct rlimit limit;
    int result = caller_read(caller, new_address, &limit, sizeof(limit));
    if (result < 0)
        return result;
    if (limit.rlim_cur > limit.rlim_max)
        return -EINVAL;
    if (limit.rlim_max > NO_HANDLER)
        return -EPERM;
    /* ssh-agent stops if it cannot switch its dumps off, which the held limit has done already. */
    limit = (struct rlimit){NO_HANDLER, NO_HANDLER};
    return old_address ? caller_write(caller, old_address, &limit, sizeof(limit)) : 0;
}

long dumps_set_limit(struct caller *caller)
{
    bool is_held = caller->sandbox->holds_dumps;
    if (caller->rule->number == SYS_setrlimit)
        return is_held ? keep_limit(caller, caller_argument(caller, 1), 0) : CALLER_CONTINUE;
    long result = outsiders_check(caller, OP_SYSTEM, caller_int(caller, 0));
    if (result != CALLER_CONTINUE || !is_held || caller_int(caller, 1) != RLIMIT_CORE)
        return result;
    return keep_limit(caller, caller_argument(caller, 2), caller_argument(caller, 3));
}

/*
 * Init could not read the arguments of a task that is not dumpable, so every file call of ssh-agent
 * or gpg would fail. They stop if this call fails, so it succeeds and does nothing.
 */
long dumps_stay_dumpable(struct caller *caller)
{
    (void)caller;
    return 0;
}
