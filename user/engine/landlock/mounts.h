/* The mounts of a sandbox that has namespaces. They are made by init's process, before exec(2). */
#pragma once

#include "base/account.h"
#include "policy/model.h"

/*
 * Mounts /proc and the message queues, and gives a descriptor for the latter, or -1 if the kernel
 * has none. With a policy it also makes the temporary directories private, and masks the files that
 * the base hides, which is what lets Landlock judge reads alone.
 */
int mounts_make(const struct policy *policy, const struct account *user, int *queues,
                struct error *error);
