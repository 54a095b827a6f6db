#include "engine/limits/cgroup.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"

/* The maker's pid follows. CGROUP_PREFIX, with a hyphen, is the bpf engine's. */
#define NAME_PREFIX "bpfsbx."
#define TASKS "tasks"

/* rmdir(2) refuses a cgroup that has tasks, so this ends nothing. */
static void remove_abandoned(int parent)
{
    AUTO(string_list_free) string_list names = {0};
    (void)tree_list(parent, ".", &names);
    VECTOR_FOR_EACH (name, &names) {
        if (!text_starts_with(*name, NAME_PREFIX))
            continue;
        pid_t maker = (pid_t)strtol(*name + strlen(NAME_PREFIX), NULL, 10);
        if (maker <= 0 || kill(maker, 0) == 0 || errno != ESRCH)
            continue;
        AUTO_FREE char *tasks = xasprintf("%s/" TASKS, *name);
        (void)unlinkat(parent, tasks, AT_REMOVEDIR);
        (void)unlinkat(parent, *name, AT_REMOVEDIR);
    }
}

int limit_cgroup_make(int tree, const char *parent, struct limit_cgroup *out, struct error *error)
{
    AUTO_FREE char *relative = xasprintf(".%s", parent);
    int directory = openat(tree, relative, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return error_errno(error, "cannot open the cgroup %s", parent);
    remove_abandoned(directory);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    AUTO_FREE char *name = xasprintf(NAME_PREFIX "%d.%ld", getpid(), now.tv_nsec);
    int outer = cgroup_make(directory, name, error);
    if (outer < 0) {
        close_fd(&directory);
        return outer;
    }
    *out =
        (struct limit_cgroup){TAKE_PTR(name), directory, outer, cgroup_make(outer, TASKS, error)};
    return out->tasks < 0 ? out->tasks : 0;
}

/* A cgroup has a controller only if each one above it passes that on. cgroup_limit finds out. */
static void pass_controller_down(int tree, const struct limit_place *place, enum cgroup_limit kind)
{
    AUTO_FREE char *enable = xasprintf("+%s", cgroup_controller(kind));
    for (size_t end = strlen(place->top); place->parent[end];
         end += 1 + strcspn(place->parent + end + 1, "/")) {
        AUTO_FREE char *path = xasprintf(".%.*s/cgroup.subtree_control", (int)end, place->parent);
        (void)file_write_at(tree, path, enable);
    }
}

int limit_cgroup_set(int tree, const struct limit_place *place, const struct limit_cgroup *cgroup,
                     const struct limit_values *values, struct error *error)
{
    for (enum cgroup_limit kind = 0; kind < LIMIT_COUNT; kind++) {
        uint64_t bound = place->bounds.of[kind];
        uint64_t value = values->of[kind];
        if (bound && (!value || bound < value))
            value = bound;
        if (!value)
            continue;
        if (!(limit_kinds_at(tree, place->parent) & 1U << kind))
            pass_controller_down(tree, place, kind);
        int result = cgroup_limit(cgroup->outer, cgroup->tasks, kind, value, error);
        if (result < 0)
            return result;
    }
    return 0;
}

struct limit_counts limit_cgroup_remove(struct limit_cgroup *cgroup)
{
    if (!cgroup->name)
        return (struct limit_counts){0};
    struct limit_counts counts = cgroup_count_limits(cgroup->tasks);
    (void)cgroup_destroy(cgroup->outer, TASKS);
    (void)unlinkat(cgroup->parent, cgroup->name, AT_REMOVEDIR);
    close_fd(&cgroup->tasks);
    close_fd(&cgroup->outer);
    close_fd(&cgroup->parent);
    free(TAKE_PTR(cgroup->name));
    return counts;
}
