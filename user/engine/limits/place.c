#include "engine/limits/place.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/privileged/pins.h"

/* Restrictions that a new cgroup does not take over, with the text that stands for none. */
static const struct {
    const char *file;
    const char *none;
} uncopied[] = {
    {"memory.high", "max\n"}, {"memory.swap.max", "max\n"}, {"io.max", ""},
    {"cpuset.cpus", "\n"},    {"cpuset.mems", "\n"},
};

static int read_control(int tree, const char *cgroup, const char *file, struct buffer *out)
{
    AUTO_FREE char *path = xasprintf(".%s/%s", cgroup, file);
    return file_read_at(tree, path, 4096, out);
}

static bool has_access(int tree, const char *cgroup, const char *file, int mode)
{
    AUTO_FREE char *path = xasprintf(".%s/%s", cgroup, file);
    return faccessat(tree, path, mode, AT_EACCESS) == 0;
}

/* Makes the path its parent's. False for the root. */
static bool go_up(char *cgroup)
{
    if (!cgroup[1])
        return false;
    char *last = strrchr(cgroup, '/');
    last[last == cgroup] = '\0';
    return true;
}

limit_kinds limit_kinds_of(const struct limit_values *values)
{
    limit_kinds kinds = 0;
    for (enum cgroup_limit kind = 0; kind < LIMIT_COUNT; kind++)
        kinds |= values->of[kind] ? 1U << kind : 0;
    return kinds;
}

limit_kinds limit_kinds_at(int tree, const char *cgroup)
{
    AUTO_BUFFER struct buffer text = {0};
    (void)read_control(tree, cgroup, "cgroup.controllers", &text);
    limit_kinds kinds = 0;
    for (char *rest = text.data; rest;) {
        const char *word = strsep(&rest, " \n");
        for (enum cgroup_limit kind = 0; kind < LIMIT_COUNT; kind++)
            kinds |= strcmp(word, cgroup_controller(kind)) ? 0 : 1U << kind;
    }
    return kinds;
}

/* A missing file is no limit, and "max" reads as 0. */
static int lower_bound(int tree, const char *cgroup, enum cgroup_limit kind, uint64_t *bound,
                       struct error *error)
{
    AUTO_FREE char *file = xasprintf("%s.max", cgroup_controller(kind));
    AUTO_BUFFER struct buffer text = {0};
    int result = read_control(tree, cgroup, file, &text);
    if (result < 0 && result != -ENOENT)
        return error_set(error, -result, "cannot read the caller's limit %s/%s: %s", cgroup, file,
                         strerror(-result));
    char *rest;
    uint64_t value = strtoull(buffer_text(&text), &rest, 10);
    uint64_t period = strtoull(rest, NULL, 10);
    if (kind == LIMIT_MILLICPUS && period)
        value = (value * 1000 + period - 1) / period;
    if (value && (!*bound || value < *bound))
        *bound = value;
    return 0;
}

int limit_bounds_read(int tree, const char *cgroup, const char *destination,
                      struct limit_values *bounds, struct error *error)
{
    AUTO_FREE char *left = xstrdup(cgroup);
    int result = 0;
    for (bool has_more = true; has_more && !(destination && path_covers(left, destination));
         has_more = go_up(left))
        for (enum cgroup_limit kind = 0; result == 0 && kind < LIMIT_COUNT; kind++)
            result = lower_bound(tree, left, kind, &bounds->of[kind], error);
    return result;
}

int limit_check_departure(int tree, const char *cgroup, const char *destination,
                          struct error *error)
{
    if (text_starts_with(cgroup, "/" CGROUP_PREFIX))
        return error_set(error, EPERM, "a sandbox inside another cannot have limits of its own");
    AUTO_FREE char *left = xstrdup(cgroup);
    for (; !path_covers(left, destination); (void)go_up(left)) {
        for (size_t i = 0; i < ARRAY_SIZE(uncopied); i++) {
            AUTO_BUFFER struct buffer text = {0};
            if (read_control(tree, left, uncopied[i].file, &text) != -ENOENT &&
                strcmp(buffer_text(&text), uncopied[i].none) != 0)
                return error_set(error, EPERM, "the command would escape %s of the cgroup %s",
                                 uncopied[i].file, left);
        }
    }
    return 0;
}

static bool may_write(int tree, const char *cgroup)
{
    return has_access(tree, cgroup, ".", W_OK) && has_access(tree, cgroup, "cgroup.procs", W_OK) &&
           has_access(tree, cgroup, "cgroup.subtree_control", W_OK);
}

/* Only the true root, which has no cgroup.type, may have both tasks and children with limits. */
static bool may_have_limited_children(int tree, const char *cgroup)
{
    AUTO_BUFFER struct buffer tasks = {0};
    return !has_access(tree, cgroup, "cgroup.type", F_OK) ||
           (read_control(tree, cgroup, "cgroup.procs", &tasks) == 0 && !tasks.length);
}

int limit_place_find(int tree, const char *cgroup, struct limit_place *out, struct error *error)
{
    *out = (struct limit_place){0};
    AUTO_FREE char *above = xstrdup(cgroup);
    bool is_delegated = false;
    do {
        bool is_writable = may_write(tree, above);
        is_delegated |= is_writable;
        if (is_writable && may_have_limited_children(tree, above)) {
            free(out->top);
            out->top = xstrdup(above);
            out->parent = out->parent ? out->parent : xstrdup(above);
        } else if (out->parent) {
            break;
        }
    } while (go_up(above));
    if (!out->parent)
        return error_set(error, EACCES, "%s",
                         is_delegated ? "the cgroup that is delegated to you has processes of its "
                                        "own; run bpfsbx in a child of it"
                                      : "no cgroup is delegated to you");
    out->kinds = limit_kinds_at(tree, out->top);
    int result = limit_check_departure(tree, cgroup, out->parent, error);
    return result < 0 ? result : limit_bounds_read(tree, cgroup, out->parent, &out->bounds, error);
}

void limit_place_free(struct limit_place *place)
{
    free(TAKE_PTR(place->parent));
    free(TAKE_PTR(place->top));
}
