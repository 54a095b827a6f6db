/* Which process descends from which, as /proc shows it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/alloc.h"

typedef VECTOR(pid_t) pid_list;

struct lineage {
    pid_t parent;
    uint64_t start_ticks; /* since boot */
};

/* Takes a process or thread id. False if there is no such task, or /proc hides it. */
bool lineage_read(pid_t task, struct lineage *out);
/* The child of this process that the task is, or descends from. 0 if there is none. */
pid_t lineage_find_child(pid_t task);

/* The same for a child of another process. */
pid_t lineage_find_below(pid_t ancestor, pid_t task);
/* Every process in /proc, in rising order. */
pid_list lineage_list_processes(void);
void pid_list_free(pid_list *list);

/* For a child that has ended, the test must be quick. */
typedef bool lineage_child_test(pid_t child, bool has_ended);
/*
 * Kills and reaps the children that pass the test, and their descendants. This process must be a
 * subreaper, and the test must pass the orphans that it then inherits.
 */
void lineage_kill(lineage_child_test *is_chosen);
/* Sends SIGKILL once to each descendant of another process. Gives how many there were. */
size_t lineage_kill_below(pid_t ancestor);
