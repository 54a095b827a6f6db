#include "helper/caller_cgroup.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "engine/limits/place.h"
#include "engine/privileged/pins.h"

enum {
    MAX_PROGRAMS = 64,
    /* From BPF_LSM_CGROUP on, a kernel may lack the type. Older headers lack the later names. */
    FIRST_OPTIONAL_TYPE = 43,
    CGROUP_UNIX_CONNECT = 49,
    CGROUP_UNIX_GETSOCKNAME = 53,
};

/* The attach types that belong to cgroups. A query of any other fails. */
static const struct {
    __u32 first;
    __u32 last;
} cgroup_types[] = {
    {BPF_CGROUP_INET_INGRESS, BPF_CGROUP_SOCK_OPS},
    {BPF_CGROUP_DEVICE, BPF_CGROUP_DEVICE},
    {BPF_CGROUP_INET4_BIND, BPF_CGROUP_UDP6_SENDMSG},
    {BPF_CGROUP_SYSCTL, BPF_CGROUP_SETSOCKOPT},
    {BPF_CGROUP_INET4_GETPEERNAME, BPF_CGROUP_INET6_GETSOCKNAME},
    {BPF_CGROUP_INET_SOCK_RELEASE, BPF_CGROUP_INET_SOCK_RELEASE},
    {FIRST_OPTIONAL_TYPE, FIRST_OPTIONAL_TYPE},
    {CGROUP_UNIX_CONNECT, CGROUP_UNIX_GETSOCKNAME},
};

int caller_cgroup_read(pid_t pid, struct caller_cgroup *out, struct error *error)
{
    *out = (struct caller_cgroup){.cgroup = cgroup_of_process(pid)};
    if (!out->cgroup)
        return error_set(error, ESRCH, "cannot find the caller's cgroup");
    if (!text_starts_with(out->cgroup, "/" CGROUP_PREFIX))
        return 0;
    AUTO_FREE char *tree = xasprintf("/" CGROUP_PREFIX "%s", pins_id());
    const char *outer = path_below(tree, out->cgroup);
    if (!outer || !*outer)
        return error_set(error, EOPNOTSUPP,
                         "a sandbox can be made only inside one of the same version's bpf engine");
    size_t depth = 1;
    for (const char *rest = outer; (rest = strchr(rest + 1, '/'));)
        depth++;
    if (depth >= MAX_NESTING || strlen(outer) + 2 > sizeof(out->outer_cgroup))
        return error_set(error, ELOOP, "sandboxes nest at most %d deep", MAX_NESTING);
    stpcpy(stpcpy(out->outer_cgroup, outer), "/");
    return 0;
}

void caller_cgroup_free(struct caller_cgroup *caller_cgroup)
{
    free(TAKE_PTR(caller_cgroup->cgroup));
}

bool caller_cgroup_holds(const struct caller_cgroup *caller_cgroup, pid_t pid)
{
    AUTO_FREE char *cgroup = cgroup_of_process(pid);
    return cgroup && !strcmp(cgroup, caller_cgroup->cgroup);
}

struct programs {
    __u32 ids[MAX_PROGRAMS];
    __u32 count;
};

static int list_programs(int cgroup, __u32 type, struct programs *out)
{
    __u32 flags;
    out->count = MAX_PROGRAMS;
    int result = bpf_prog_query(cgroup, (enum bpf_attach_type)type, BPF_F_QUERY_EFFECTIVE, &flags,
                                out->ids, &out->count);
    if (result < 0)
        out->count = 0;
    return result == -EINVAL && type >= FIRST_OPTIONAL_TYPE ? 0 : result;
}

static bool has_program(const struct programs *programs, __u32 id)
{
    for (__u32 i = 0; i < programs->count; i++)
        if (programs->ids[i] == id)
            return true;
    return false;
}

/* 1 if `from` has a program that `to` lacks, as for systemd's IPAddressDeny=. Or 0, or -errno. */
static int would_lose_programs(int from, int to)
{
    for (size_t i = 0; i < ARRAY_SIZE(cgroup_types); i++) {
        for (__u32 type = cgroup_types[i].first; type <= cgroup_types[i].last; type++) {
            struct programs old;
            struct programs new;
            int result = list_programs(from, type, &old);
            if (result < 0 || (old.count && (result = list_programs(to, type, &new)) < 0))
                return result;
            for (__u32 k = 0; k < old.count; k++)
                if (!has_program(&new, old.ids[k]))
                    return 1;
        }
    }
    return 0;
}

int caller_cgroup_check_filters(const struct caller_cgroup *caller_cgroup, int tree,
                                int destination, struct error *error)
{
    AUTO_FREE char *relative = xasprintf(".%s", caller_cgroup->cgroup);
    AUTO_CLOSE int caller = openat(tree, relative, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (caller < 0)
        return error_errno(error, "cannot open the caller's cgroup");
    int result = would_lose_programs(caller, destination);
    if (result < 0)
        return error_set(error, -result,
                         "cannot tell whether the cgroup %s has BPF filters that a sandbox would "
                         "escape: %s",
                         caller_cgroup->cgroup,
                         result == -ENOSPC ? "it has too many" : strerror(-result));
    if (result)
        return error_set(error, EPERM,
                         "the cgroup %s has BPF filters, such as systemd's IPAddressDeny= or "
                         "DeviceAllow=, that a sandbox would escape",
                         caller_cgroup->cgroup);
    return 0;
}

int caller_cgroup_carry_over(struct caller_cgroup *caller_cgroup, struct resources *resources,
                             struct error *error)
{
    if (resources->outer)
        return 0;
    AUTO_CLOSE int tree =
        openat(resources->programs.cgroup, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct limit_values *limits = &caller_cgroup->limits;
    int result = caller_cgroup_check_filters(caller_cgroup, tree, resources->cgroup, error);
    if (result == 0)
        result = limit_bounds_read(tree, caller_cgroup->cgroup, NULL, limits, error);
    for (enum cgroup_limit kind = 0; result == 0 && kind < LIMIT_COUNT; kind++)
        if (limits->of[kind])
            result = resources_limit(resources, kind, limits->of[kind], error);
    return result;
}
