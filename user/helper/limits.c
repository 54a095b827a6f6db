#include "helper/limits.h"

#include "engine/privileged/pins.h"
#include "helper/admit.h"

int limits_confine(int process, const struct ucred *caller, bool keeps_filters,
                   const struct limit_values *values, struct limit_cgroup *out, struct error *error)
{
    AUTO(caller_cgroup_free) struct caller_cgroup from = {0};
    AUTO(limit_place_free) struct limit_place place = {0};
    AUTO_CLOSE int tree = cgroup_tree_open(error);
    int result = tree < 0 ? tree : caller_cgroup_read(caller->pid, &from, error);
    pid_t pid = result < 0 ? result : admit_check(process, caller, &from, false, error);
    if (pid < 0)
        return pid;
    if ((result = limit_place_find(tree, from.cgroup, &place, error)) < 0 ||
        (result = limit_cgroup_make(tree, place.parent, out, error)) < 0 ||
        (keeps_filters &&
         (result = caller_cgroup_check_filters(&from, tree, out->tasks, error)) < 0) ||
        (result = limit_cgroup_set(tree, &place, out, values, error)) < 0)
        return result;
    return admit_move(process, pid, out->tasks, error);
}
