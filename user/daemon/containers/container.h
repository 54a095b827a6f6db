/* One container's slot, ring, log and gateway. */
#pragma once

#include "daemon/daemon.h"

/* Takes the place. The kernel binds none of its tasks until it has a plan. NULL on failure. */
struct container *container_open(struct daemon *daemon, struct container_place *place,
                                 struct error *error);
/* Puts the plan with this key in force. If there is no such plan, its tasks are denied everything.
 */
int container_switch_plan(struct daemon *daemon, const struct container *container, __u64 key,
                          struct error *error);
/* Frees it, and leaves the kernel as it is. */
void container_close(struct daemon *daemon, struct container *container);
/* Frees it with all that it has in the kernel. It must have no bound task. */
void container_release(struct daemon *daemon, struct container *container);

bool container_has_ended(const struct container *container);
bool container_is_in(const struct container *container, const char *scope);
/* Gives whether more events may be waiting. */
bool container_drain(struct daemon *daemon, struct container *container);
/* Also stops its gateway. */
void container_end_log(struct daemon *daemon, struct container *container);
/* Starts a new log if the name or the mode of its scope is changing. */
void container_switch_log(struct daemon *daemon, struct container *container,
                          const struct host_scope *next);
/* Starts, updates or stops its gateway. */
int container_update_gateway(struct daemon *daemon, struct container *container,
                             const struct host_scope *next, int network, struct error *error);
/* Writes to its log and to stderr. */
void container_warn(struct container *container, const char *kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
