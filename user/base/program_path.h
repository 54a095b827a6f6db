/* Which files run when a program is named. */
#pragma once

/* As a shell does it: the first file on `search` that can be run, else the first that exists. */
char *program_find_on_path(const char *name, const char *search);
/* What follows #!, or NULL. */
char *program_find_interpreter(const char *path);
