#include "engine/landlock/probe.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/landlock/abi.h"

int landlock_probe(struct error *error)
{
    int abi = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi >= ABI_MOVES)
        return abi;
    if (abi >= 0)
        return error_set(error, EOPNOTSUPP,
                         "this kernel's Landlock is too old; Linux 6.1 or later is needed");
    if (errno == EOPNOTSUPP)
        return error_set(error, EOPNOTSUPP,
                         "Landlock is inactive; add landlock to the kernel's lsm= list");
    if (errno == ENOSYS)
        return error_set(error, ENOSYS, "this kernel was built without Landlock");
    return error_errno(error, "Landlock is refused");
}
