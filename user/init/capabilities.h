/* Whose ids and which capabilities init works with. -1 and errno on failure. */
#pragma once

#include <linux/capability.h>
#include <stdint.h>

#include "base/account.h"

#define RIGHT(capability) (1U << (capability))
/* To read a task's memory and descriptors, and no more than the task itself may do. */
#define BROKER_CAPABILITIES RIGHT(CAP_SYS_PTRACE)
/* To mount, and to reach protected names whatever modes the task has set. */
#define INIT_CAPABILITIES                                                                          \
    (BROKER_CAPABILITIES | RIGHT(CAP_SYS_ADMIN) | RIGHT(CAP_DAC_OVERRIDE) | RIGHT(CAP_FOWNER))

/* Meets files as the user, which network file systems need, and keeps every capability. */
int capabilities_keep_as_user(const struct account *user);
/* For good: the user's ids, and INIT_CAPABILITIES. */
int capabilities_reduce(const struct account *user);
/* Which of INIT_CAPABILITIES are in effect for this thread. */
int capabilities_make_effective(uint32_t effective);
