/* Finding bpfsbx's other programs. PATH is never searched, since a task may be able to write it. */
#pragma once

#include "base/error.h"

/* A path beside this program, as in the build folder, or in ../libexec/bpfsbx. NULL on failure. */
char *sibling_find(const char *name, struct error *error);
/* Opens it with O_PATH, so that fexecve(3) works after a change of user. Or returns -errno. */
int sibling_open(const char *name, struct error *error);
