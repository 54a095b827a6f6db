/* Starts a child of root's launcher in a cgroup. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Ends in exec(2), or gives the child's exit status. It must not use the heap: if it were killed
 * there, a parent that shares it could not go on.
 */
typedef int child_fn(void *context);

/*
 * Gives the pid, or -1 and errno. If it may, and that is safe, the child borrows the caller's
 * memory as after vfork(2), and this returns only when it has called exec(2) or ended.
 */
pid_t clone_into_cgroup(int cgroup, bool may_borrow, child_fn *run, void *context);
