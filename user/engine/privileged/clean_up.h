/* Removing what an ended sandbox made outside its grants, and nothing that it did not make. */
#pragma once

#include "engine/privileged/programs.h"

/*
 * Needs root, and the thread that holds the slot. Files and IPC objects go with the rights of the
 * sandbox's user. Reports what cannot be removed.
 */
void clean_up_slot(const struct loaded_programs *programs, __u32 index, const struct slot *slot);
/* For a launcher whose helper has another /tmp. It can tell others' files only by their age. */
void clean_up_run_directory(const char *path);
