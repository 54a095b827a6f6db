#include "init/processes/sigio.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "init/processes/members.h"
#include "init/processes/outsiders.h"
#include "init/processes/refusal.h"

enum {
    FIRST_REAL_TIME_SIGNAL = 32
};

/* As F_SETOWN takes it: a negative owner is a process group. */
static struct f_owner_ex owner_of(int who)
{
    if (who < 0 && who != INT_MIN)
        return (struct f_owner_ex){F_OWNER_PGRP, -who};
    return (struct f_owner_ex){F_OWNER_PID, who};
}

static long check(const struct caller *caller, struct f_owner_ex owner)
{
    if (owner.type != F_OWNER_PGRP || owner.pid <= 0)
        return outsiders_check(caller, OP_SIGNAL, owner.pid);
    /* Landlock lets the signal through to the members of a group, and to no one else in it. */
    if (signals_are_scoped(caller) || members_include(owner.pid))
        return CALLER_CONTINUE;
    return outsiders_refuse(caller, OP_SIGNAL, owner.pid, false);
}

long sigio_set_owner(struct caller *caller)
{
    return check(caller, owner_of(caller_int(caller, 2)));
}

long sigio_set_owner_from_memory(struct caller *caller)
{
    bool is_ioctl = caller->rule->number == SYS_ioctl;
    int who = 0;
    struct f_owner_ex owner = {0};
    uint64_t address = caller_argument(caller, 2);
    long result = is_ioctl ? caller_read(caller, address, &who, sizeof(who))
                           : caller_read(caller, address, &owner, sizeof(owner));
    if (result == 0)
        result = check(caller, is_ioctl ? owner_of(who) : owner);
    if (result != CALLER_CONTINUE || signals_are_scoped(caller) || caller_mode(caller)->audit)
        return result;
    /* Another thread could change the owner in memory, so init makes the call. */
    if (!caller_mode(caller)->can_copy_fds)
        return refusal_log(caller, &(struct refusal){.target = "F_SETOWN_EX"}, EPERM);
    AUTO_CLOSE int fd = caller_copy_fd(caller, caller_int(caller, 0));
    if (fd < 0)
        return fd;
    result = is_ioctl ? ioctl(fd, (unsigned)caller_int(caller, 1), &who)
                      : fcntl(fd, F_SETOWN_EX, &owner);
    return result < 0 ? -errno : result;
}

/*
 * O_ASYNC on a terminal makes the foreground job its owner, with no call that names the job. Unless
 * Landlock scopes signals, the task must not be able to choose SIGKILL or the like for that.
 */
long sigio_set_signal(struct caller *caller)
{
    int number = caller_int(caller, 2);
    if (caller_mode(caller)->abi >= ABI_SCOPES || number <= 0 || number == SIGIO ||
        number == SIGURG || number >= FIRST_REAL_TIME_SIGNAL)
        return CALLER_CONTINUE;
    return refusal_log(caller, &(struct refusal){.target = "F_SETSIG"}, EPERM);
}
