/* A sandbox's private directories. */
#pragma once

#include "base/error.h"
#include "policy/model.h"

/* Creates them with the process's present rights, and adds the private home's files and links. */
int home_prepare(const struct policy *policy, const char *run_directory, struct error *error);
/* After a reload, adds the kept directories and links that the new policy needs. */
int home_populate(const struct policy *policy, struct error *error);
