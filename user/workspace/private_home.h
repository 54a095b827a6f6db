/* A sandbox's private directories. */
#pragma once

#include "base/error.h"
#include "policy/model.h"

/* Makes them, with the process's present rights, and furnishes the private home. */
int home_prepare(const struct policy *policy, const char *run_directory, struct error *error);
/* Adds what is missing for a policy that has grown. */
int home_populate(const struct policy *policy, struct error *error);
