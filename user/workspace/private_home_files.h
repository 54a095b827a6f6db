/* Writes the files that hold the user's settings in a sandbox. */
#pragma once

#include "policy/model.h"

/* With the process's present rights. A file that cannot be written is reported, and left out. */
void home_files_write(const struct policy *policy);
