/* Whose ids and which capabilities the warden works with. -1 and errno on failure. */
#pragma once

#include <linux/capability.h>
#include <stdint.h>

#include "base/account.h"

#define RIGHT(capability) (1U << (capability))
/* To read a task's memory and descriptors, and no more than the task itself may do. */
#define RIGHTS_FOR_CALLS RIGHT(CAP_SYS_PTRACE)
/* To mount, and to reach protected names whatever modes the task has set. */
#define RIGHTS_OF_WARDEN                                                                           \
    (RIGHTS_FOR_CALLS | RIGHT(CAP_SYS_ADMIN) | RIGHT(CAP_DAC_OVERRIDE) | RIGHT(CAP_FOWNER))

/* Meets files as the user, which network file systems need, and keeps every capability. */
int rights_borrow(const struct account *user);
/* For good: the user's ids, and RIGHTS_OF_WARDEN. */
int rights_settle(const struct account *user);
/* Which of RIGHTS_OF_WARDEN are in effect for this thread. */
int rights_use(uint32_t effective);
