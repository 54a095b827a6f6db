/* The containers that the daemon has bound. Each has its own plan, slot, ring, log and gateway. */
#pragma once

#include "base/hash_table.h"
#include "daemon/containers/place.h"
#include "engine/privileged/ring.h"
#include "sandbox/event_sink.h"

struct daemon;

struct container {
    struct container_place place;
    __u32 slot;
    int cgroup_events; /* its cgroup.events, or -1 if the cgroup is gone */
    /*
     * Its scope's name and mode, and the policy as resolved inside it. A container whose scope is
     * gone has no name, and a policy that allows all: its tasks' marks cannot be taken back.
     */
    struct host_scope rules;
    struct compiled_plan *plan; /* NULL until this daemon has installed one */
    __u32 earlier_plans[2];     /* the serials of those that an earlier daemon left, or zeroes */
    struct ring ring;
    struct event_sink sink; /* its logger is NULL until the first rules are in force */
    bool wants_flush;
};

struct containers {
    struct container *all[MAX_CONTAINERS]; /* by slot; NULL where there is none */
    bool has_spare_ring[MAX_CONTAINERS];
    int events;            /* an epoll(7) instance over their rings, gateways and cgroups */
    bool are_recovered;    /* the records of the earlier daemon have been read */
    struct plan_size size; /* of all their plans */
    /* Plans that were replaced, and that a hook may still be reading. */
    VECTOR(struct compiled_plan *) retired;
    VECTOR(__u32) retired_serials;
    struct hash_table seen; /* the runtimes' state files at the last search */
    bool has_failed_search; /* so all are looked at again, at next_retry_ms */
    uint64_t next_retry_ms;
    bool needs_generation; /* a container is adopting its tasks */
    uint64_t bound_late;
    uint64_t failures;
};

/* `item` is each container in turn. The statement may release it. */
#define CONTAINERS_FOR_EACH(item, containers)                                                      \
    for (struct container *const *item##_entry = (containers)->all, *item = NULL;                  \
         item##_entry < (containers)->all + MAX_CONTAINERS; item##_entry++)                        \
        if (((item) = *item##_entry))

/* For the hook, whose pid this takes. Gives 0 too if no scope matches. */
int containers_bind(struct daemon *daemon, struct oci_container *oci, pid_t hook,
                    struct error *error);
/*
 * Gives each container its rules under a configuration that is about to be published, and binds
 * those that run unbound. `adopts_all` is for a kernel that has not been binding tasks.
 */
void containers_follow(struct daemon *daemon, const struct host_config *config, bool adopts_all);
/* Call once a generation is published, which has every task's mark computed again. */
void containers_end_adoption(struct daemon *daemon);
/* Call each second. Gives containers.needs_generation. */
bool containers_tend(struct daemon *daemon);
/* Call when containers.events is readable. Gives whether more may be waiting. */
bool containers_serve(struct daemon *daemon);
/* False only if the process is known to be in none that has a scope. */
bool containers_may_hold(const struct containers *containers, pid_t pid);
/* As logger_flush. */
int containers_flush(struct containers *containers);
void containers_end_logs(struct daemon *daemon);
/* Frees them after the programs were unloaded. Their records stay, for the next reload. */
void containers_close(struct daemon *daemon);
