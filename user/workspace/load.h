/* From options to the effective policy. Needs no privilege and changes nothing on disk. */
#pragma once

#include "base/error.h"
#include "policy/load_request.h"
#include "policy/model.h"

/* Reads files with the process's present rights, and takes PATH and HOME from its environment. */
int policy_load(const struct policy_request *request, struct policy *out, struct error *error);
/* The built-in profiles in turn, and then NULL. */
const char *policy_profile_name(size_t number);
