#include "sandbox/bounds.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/pins.h"

enum {
    MAX_PROGRAMS = 64
};

char *bounds_cgroup_of(pid_t pid)
{
    AUTO_FREE char *file = xasprintf("/proc/%d/cgroup", pid);
    AUTO_BUFFER struct buffer text = {0};
    /* No cgroup's name can hold a newline. */
    buffer_add_char(&text, '\n');
    const char *line =
        file_read_at(AT_FDCWD, file, 1 << 16, &text) < 0 ? NULL : strstr(text.data, "\n0::/");
    return line ? xstrndup(line + 4, strcspn(line + 4, "\n")) : NULL;
}

int bounds_of(pid_t pid, struct bounds *out, struct error *error)
{
    *out = (struct bounds){.cgroup = bounds_cgroup_of(pid)};
    if (!out->cgroup)
        return error_set(error, ESRCH, "cannot find the caller's cgroup");
    if (!text_starts_with(out->cgroup, "/" CGROUP_PREFIX))
        return 0;
    AUTO_FREE char *tree = xasprintf("/" CGROUP_PREFIX "%s", pins_id(KIND_BPF));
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

void bounds_free(struct bounds *bounds)
{
    free(TAKE_PTR(bounds->cgroup));
}

bool bounds_still_hold(const struct bounds *bounds, pid_t pid)
{
    AUTO_FREE char *cgroup = bounds_cgroup_of(pid);
    return cgroup && !strcmp(cgroup, bounds->cgroup);
}

/* 0 for "max", and where there is no such file. */
static uint64_t read_limit(int tree, const char *cgroup, enum cgroup_limit kind)
{
    AUTO_FREE char *path = xasprintf(".%s/%s.max", cgroup, cgroup_controller(kind));
    AUTO_BUFFER struct buffer text = {0};
    (void)file_read_at(tree, path, 4096, &text);
    char *rest;
    uint64_t value = strtoull(buffer_text(&text), &rest, 10);
    uint64_t period = strtoull(rest, NULL, 10);
    return kind == LIMIT_MILLICPUS && period ? (value * 1000 + period - 1) / period : value;
}

static __u32 list_programs(int cgroup, enum bpf_attach_type type, __u32 *ids)
{
    __u32 count = MAX_PROGRAMS;
    __u32 flags;
    return bpf_prog_query(cgroup, type, BPF_F_QUERY_EFFECTIVE, &flags, ids, &count) < 0 ? 0 : count;
}

/* Such as systemd's IPAddressDeny= and DeviceAllow=. */
static bool would_lose_programs(int from, int to)
{
    for (enum bpf_attach_type type = 0; type <= BPF_CGROUP_INET_SOCK_RELEASE; type++) {
        __u32 old[MAX_PROGRAMS];
        __u32 new[MAX_PROGRAMS];
        __u32 old_count = list_programs(from, type, old);
        __u32 new_count = old_count ? list_programs(to, type, new) : 0;
        for (__u32 i = 0; i < old_count; i++)
            if (!memmem(new, new_count * sizeof(*new), &old[i], sizeof(*old)))
                return true;
    }
    return false;
}

int bounds_carry_over(struct bounds *bounds, struct cell *cell, struct error *error)
{
    if (cell->outer)
        return 0;
    AUTO_CLOSE int tree = openat(cell->engine.cgroup, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *relative = xasprintf(".%s", bounds->cgroup);
    AUTO_CLOSE int caller = openat(tree, relative, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (caller < 0)
        return error_errno(error, "cannot open the caller's cgroup");
    if (would_lose_programs(caller, cell->cgroup))
        return error_set(error, EPERM,
                         "the cgroup %s has BPF filters, such as systemd's IPAddressDeny= or "
                         "DeviceAllow=, that a sandbox would escape",
                         bounds->cgroup);

    for (enum cgroup_limit kind = 0; kind < LIMIT_COUNT; kind++) {
        uint64_t *tightest = &bounds->limits[kind];
        AUTO_FREE char *cgroup = xstrdup(bounds->cgroup);
        for (char *end = cgroup + strlen(cgroup); end; end = strrchr(cgroup, '/')) {
            *end = '\0';
            uint64_t value = read_limit(tree, cgroup, kind);
            if (value && (!*tightest || value < *tightest))
                *tightest = value;
        }
        int result = *tightest ? cell_limit(cell, kind, *tightest, error) : 0;
        if (result < 0)
            return result;
    }
    return 0;
}
