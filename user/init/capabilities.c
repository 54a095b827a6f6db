#include "init/capabilities.h"

#include <errno.h>
#include <grp.h>
#include <linux/securebits.h>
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

/* Without this, execve(2) would give uid 0 its capabilities back. */
static int give_up_root(void)
{
    if (prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED |
                                     SECBIT_NO_CAP_AMBIENT_RAISE |
                                     SECBIT_NO_CAP_AMBIENT_RAISE_LOCKED) < 0)
        return -1;
    /* EINVAL comes after the kernel's last capability. */
    for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    return errno == EINVAL ? 0 : -1;
}

int capabilities_reduce(const struct account *user)
{
    if (geteuid() == 0 && give_up_root() < 0)
        return -1;
    if (!user->is_self &&
        (prctl(PR_SET_KEEPCAPS, 1) < 0 || setresgid(user->gid, user->gid, user->gid) < 0 ||
         setresuid(user->uid, user->uid, user->uid) < 0))
        return -1;
    if (capabilities_limit_thread(INIT_CAPABILITIES) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return prctl(PR_SET_DUMPABLE, 0);
}

int capabilities_limit_thread(uint32_t kept)
{
    capability_sets sets = {{.effective = kept, .permitted = kept}};
    return transfer(SYS_capset, sets);
}
