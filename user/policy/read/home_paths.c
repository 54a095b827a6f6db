#include "policy/read/home_paths.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/path.h"

const char *home_directory_variable(const struct policy_builder *builder, const char *name)
{
    const char *value = builder_getenv(builder, name);
    return value && value[0] == '/' ? value : NULL;
}

const char *home_as_given(const struct policy_builder *builder)
{
    const char *home = home_directory_variable(builder, "HOME");
    return home ? home : builder->request->user->home;
}

void home_find_real(struct policy_builder *builder)
{
    const char *home = home_as_given(builder);
    if (!home || home[0] != '/')
        return;
    AUTO_RESOLVED struct resolved resolved = resolver_follow(&builder->resolver, home);
    builder->policy.real_home = TAKE_PTR(resolved.path);
}

char *home_kept_root(const struct policy_builder *builder, enum kept_kind kind)
{
    bool is_home = kind == KEPT_HOME;
    const char *given =
        home_directory_variable(builder, is_home ? "XDG_STATE_HOME" : "XDG_CACHE_HOME");
    if (given)
        return path_join(given, "bpfsbx");
    const char *home = builder->policy.real_home;
    return home ? xasprintf("%s/%s/bpfsbx", home, is_home ? ".local/state" : ".cache") : NULL;
}

/* The workspace's last name, safe in any variable, and an FNV-1a hash of its whole path. */
static char *kept_name(const char *workspace)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (const char *at = workspace; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 0x100000001b3;
    char *name = xasprintf("%.40s-%016" PRIx64, path_name(workspace), hash);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-')
            *at = '_';
    return name;
}

char *home_kept_directory(struct policy_builder *builder, enum kept_kind kind)
{
    AUTO_FREE char *root = home_kept_root(builder, kind);
    if (!root)
        return NULL;
    AUTO_RESOLVED struct resolved resolved = resolver_follow(&builder->resolver, root);
    AUTO_FREE char *name = kept_name(builder->policy.workspace);
    return path_join(resolved.path, name);
}

const char *home_kept_cache(struct policy_builder *builder)
{
    if (!builder->kept_cache)
        builder->kept_cache = home_kept_directory(builder, KEPT_CACHE);
    return builder->kept_cache;
}
