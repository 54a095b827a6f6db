/* The variables that a command starts with. */
#pragma once

#include "base/account.h"
#include "policy/model.h"

struct environment_options {
    const struct policy *policy;
    const struct account *user;
    const char *sandbox;
    bool audit;                   /* everything passes, and HOME stays */
    const char *directory;        /* NULL for this process's */
    char *const *added;           /* NAME=VALUE for one command; NULL, or ends with NULL */
    const string_list *overrides; /* NAME=VALUE that win over all else; may be NULL */
};

/* Built from this process's own. Its items end with a NULL, which the count leaves out. */
string_list environment_build(const struct environment_options *options);
