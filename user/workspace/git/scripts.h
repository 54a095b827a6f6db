/* Finds the scripts that a shell command in git's configuration runs. Nothing is executed. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"

/*
 * Appends each program that is named by a path, and each file that a known interpreter is given.
 * Other arguments are data, unless takes_arguments. A path may be relative or start with "~".
 */
void git_scripts_find(const char *command, bool takes_arguments, string_list *out);
