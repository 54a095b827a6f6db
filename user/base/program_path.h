/* Which files run when a program is named. */
#pragma once

#include <limits.h>

/* As a shell does it: the first file on `search` that can be run, else the first that exists. */
char *program_find_on_path(const char *name, const char *search);
/* The same without the heap. Gives `name`, `found` or NULL. */
const char *program_search(const char *name, const char *search, char found[PATH_MAX]);
/* What follows #!, or NULL. */
char *program_find_interpreter(const char *path);
