#include "base/account.h"

#include <grp.h>
#include <linux/securebits.h>
#include <pwd.h>
#include <stdint.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "base/alloc.h"
#include "base/cleanup.h"

static bool parse_uid(const char *text, uid_t *uid)
{
    if (!*text || text[strspn(text, "0123456789")])
        return false;
    unsigned long long value = strtoull(text, NULL, 10);
    *uid = (uid_t)value;
    return value < UINT32_MAX;
}

static struct account describe(uid_t uid, const struct passwd *entry)
{
    return (struct account){
        .uid = uid,
        .gid = entry ? entry->pw_gid : uid,
        .name = entry ? xstrdup(entry->pw_name) : xasprintf("%u", uid),
        .home = entry ? xstrdup(entry->pw_dir) : NULL,
        .shell = xstrdup(entry && *entry->pw_shell ? entry->pw_shell : "/bin/sh"),
    };
}

static void load_groups(struct account *account)
{
    int count = 32;
    do
        account->groups = xreallocarray(account->groups, (size_t)count, sizeof(gid_t));
    while (getgrouplist(account->name, account->gid, account->groups, &count) < 0);
    account->group_count = (size_t)count;
}

int account_find(const char *name_or_uid, struct account *out, struct error *error)
{
    uid_t uid = 0;
    bool numeric = parse_uid(name_or_uid, &uid);
    const struct passwd *entry = numeric ? getpwuid(uid) : getpwnam(name_or_uid);
    if (!entry && !numeric)
        return error_set(error, ENOENT, "there is no user \"%s\"; give a user's name or a uid",
                         name_or_uid);
    *out = describe(entry ? entry->pw_uid : uid, entry);
    out->is_self = out->uid == getuid();
    if (out->is_self)
        out->gid = getgid();
    else
        load_groups(out);
    return 0;
}

int account_of_caller(struct account *out, struct error *error)
{
    const char *through_sudo = getuid() == 0 ? getenv("SUDO_UID") : NULL;
    if (through_sudo && *through_sudo)
        return account_find(through_sudo, out, error);
    AUTO_FREE char *own = xasprintf("%u", getuid());
    return account_find(own, out, error);
}

void account_free(struct account *account)
{
    free(account->groups);
    free(account->name);
    free(account->home);
    free(account->shell);
    *account = (struct account){0};
}

int account_assume(const struct account *account, struct error *error)
{
    if (account->is_self)
        return 0;
    if (setgroups(account->group_count, account->groups) < 0 || setegid(account->gid) < 0 ||
        seteuid(account->uid) < 0)
        return error_errno(error, "cannot act as user %s", account->name);
    return 0;
}

void account_resume(const struct account *account)
{
    if (account->is_self)
        return;
    if (seteuid(getuid()) < 0 || setegid(getgid()) < 0 || setgroups(0, NULL) < 0)
        abort();
}

bool account_is_privileged(void)
{
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    return geteuid() == 0 && capget(&self, held) == 0 && held->effective & CAP_TO_MASK(CAP_SETPCAP);
}

/*
 * Sets the securebits and empties the bounding set, or execve(2) would give uid 0 its capabilities
 * back.
 */
static int give_up_root(void)
{
    unsigned long bits = SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_NO_CAP_AMBIENT_RAISE |
                         SECBIT_NO_CAP_AMBIENT_RAISE_LOCKED;
    if (prctl(PR_SET_SECUREBITS, bits) < 0)
        return -1;
    for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
        if (cap_drop_bound(capability) < 0)
            return -1;
    return 0;
}

int account_become(const struct account *account, struct error *error)
{
    if (account_is_privileged() && give_up_root() < 0)
        return error_errno(error, "cannot give up root's capabilities");
    if (!account->is_self && (setgroups(account->group_count, account->groups) < 0 ||
                              setresgid(account->gid, account->gid, account->gid) < 0 ||
                              setresuid(account->uid, account->uid, account->uid) < 0))
        return error_errno(error, "cannot become user %s", account->name);

    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (capset(&self, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(error, "cannot drop capabilities");
    return 0;
}
