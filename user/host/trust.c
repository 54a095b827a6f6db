#include "host/trust.h"

#include <string.h>

#include "base/cleanup.h"
#include "policy/resolver.h"

static void add_owners_upward(const char *path, uid_list *owners)
{
    AUTO_FREE char *part = xstrdup(path);
    for (char *end = part + strlen(part); end; end = strrchr(part, '/')) {
        *end = '\0';
        struct stat status;
        if (lstat(part, &status) == 0)
            *VECTOR_PUSH(owners) = status.st_uid;
    }
}

static uid_list list_owners(const char *path)
{
    AUTO(resolver_free) struct resolver resolver = {0};
    AUTO_RESOLVED struct resolved target = resolver_follow(&resolver, path);
    uid_list owners = {0};
    add_owners_upward(target.path, &owners);
    VECTOR_FOR_EACH (link, &target.links)
        add_owners_upward(*link, &owners);
    return owners;
}

uid_list host_trusted_users(const char *config_path)
{
    uid_list trusted = list_owners(config_path);
    *VECTOR_PUSH(&trusted) = 0;
    return trusted;
}

bool host_trusts(const uid_list *trusted, uid_t uid)
{
    VECTOR_FOR_EACH (user, trusted)
        if (*user == uid)
            return true;
    return false;
}

bool host_path_is_foreign(const uid_list *trusted, const char *path)
{
    uid_list owners = list_owners(path);
    bool is_foreign = false;
    VECTOR_FOR_EACH (owner, &owners)
        is_foreign |= !host_trusts(trusted, *owner);
    free(owners.items);
    return is_foreign;
}

char *host_find_foreign_link(const uid_list *trusted, const char *path)
{
    AUTO(resolver_free) struct resolver resolver = {0};
    AUTO_RESOLVED struct resolved target = resolver_follow(&resolver, path);
    struct stat status;
    VECTOR_FOR_EACH (link, &target.links)
        if (lstat(*link, &status) < 0 || !host_trusts(trusted, status.st_uid))
            return xstrdup(*link);
    return NULL;
}
