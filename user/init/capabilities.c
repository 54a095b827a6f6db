#include "init/capabilities.h"

#include <grp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct __user_cap_data_struct capability_sets[_LINUX_CAPABILITY_U32S_3];

static int transfer(long call, capability_sets sets)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    return (int)syscall(call, &header, sets);
}

int capabilities_keep_as_user(const struct account *user)
{
    if (user->is_self)
        return 0;
    capability_sets all;
    if (transfer(SYS_capget, all) < 0 || setgroups(user->group_count, user->groups) < 0)
        return -1;
    (void)setfsgid(user->gid);
    (void)setfsuid(user->uid);
    return transfer(SYS_capset, all);
}

int capabilities_reduce(const struct account *user)
{
    if (!user->is_self &&
        (prctl(PR_SET_KEEPCAPS, 1) < 0 || setresgid(user->gid, user->gid, user->gid) < 0 ||
         setresuid(user->uid, user->uid, user->uid) < 0))
        return -1;
    return capabilities_make_effective(INIT_CAPABILITIES) < 0 ? -1 : prctl(PR_SET_DUMPABLE, 0);
}

int capabilities_make_effective(uint32_t effective)
{
    capability_sets sets = {{.effective = effective, .permitted = INIT_CAPABILITIES}};
    return transfer(SYS_capset, sets);
}
