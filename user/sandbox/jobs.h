/* All the jobs of a sandbox that stays. */
#pragma once

#include <poll.h>

#include "sandbox/event_sink.h"

struct sandbox;

typedef VECTOR(struct pollfd) wait_list;

/* All zeroes is empty. */
struct jobs {
    VECTOR(struct job *) all;
    uint32_t last_id;
    uint64_t busy_until_ms; /* when a command last ran */
    size_t most;            /* that the launcher has descriptors for */
    char *cgroup;           /* the tasks' directory in the cgroup tree, if memory is limited */
};

/* Once the spawner runs. `inside` is a process in the sandbox's cgroup. */
void jobs_prepare(struct sandbox *sandbox, pid_t inside);
/* Takes the socket of a client that has sent MESSAGE_ENTER. */
void jobs_admit(struct sandbox *sandbox, int client);
/* Appends what to wait for, and gives the longest that the wait may be, or -1. */
int jobs_add_waits(const struct jobs *jobs, wait_list *waits);
/* Takes those, after poll(2). */
void jobs_serve(struct jobs *jobs, const struct pollfd *waits);
/* Lets each client know which of the sandbox's events are its command's. */
struct sink_observer jobs_observer(struct jobs *jobs);
/* For a process as the launcher sees it: the `reaper` that a decision of its would have, or 0. */
uint32_t jobs_find_reaper(struct jobs *jobs, pid_t process);
/* Whether a client relays its command's output to this terminal. */
bool jobs_share_terminal(const struct jobs *jobs, unsigned long device);
/* How many processes the sandbox's memory limit has killed so far. */
uint64_t jobs_count_memory_kills(const struct jobs *jobs);
unsigned jobs_count_running(const struct jobs *jobs);
/* Once no task is left: those that still ran end as the sandbox did. */
void jobs_close(struct jobs *jobs, const struct exit_event *end);
