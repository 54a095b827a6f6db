/* Why the program that a command names did not work in the sandbox. */
#pragma once

#include "base/error.h"
#include "policy/model.h"

/* These look from outside the sandbox, with the process's present rights. */

/* If the policy refuses the program or its interpreter, adds that and the remedy to the error. */
void program_explain_refusal(const struct policy *policy, const char *path, struct error *error);
/* Reports it if the program needs privileges, which no_new_privs withholds. */
void program_report_privileges(const char *path);
