/* The ids and capabilities that init works with. Each function gives -1 and errno on failure. */
#pragma once

#include <linux/capability.h>
#include <stdint.h>

#include "base/account.h"

#define CAPABILITY(name) (1U << CAP_##name)
/*
 * All that a broker thread has. Without it, process_vm_readv(2) and pidfd_getfd(2) fail under Yama,
 * and on a task that is not dumpable.
 */
#define BROKER_CAPABILITIES CAPABILITY(SYS_PTRACE)
/*
 * All that the main thread has once the mounts are built. It covers replaced paths with new mounts,
 * and sets protected names aside whatever modes the task has set. It makes no call for a task.
 */
#define INIT_CAPABILITIES                                                                          \
    (BROKER_CAPABILITIES | CAPABILITY(SYS_ADMIN) | CAPABILITY(DAC_OVERRIDE) | CAPABILITY(FOWNER))

/* Takes the user's file system ids, which network file systems need, and keeps every capability. */
int capabilities_keep_as_user(const struct account *user);
/* Permanently takes the user's ids, no_new_privs and INIT_CAPABILITIES. */
int capabilities_reduce(const struct account *user);
/* Permanently leaves the calling thread only these, as permitted and effective. */
int capabilities_limit_thread(uint32_t kept);
