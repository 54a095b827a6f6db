/* Which files in a workspace are open for writing, in the processes that we may look into. */
#pragma once

#include "base/alloc.h"

/* One path, relative to the workspace, for each descriptor and each shared mapping. */
void open_files_list(const char *workspace, string_list *out);
