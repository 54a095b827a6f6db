/* Looks up users, and switches to their ids. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct account {
    uid_t uid;
    gid_t gid;
    gid_t *groups; /* the supplementary groups; not loaded if is_self */
    size_t group_count;
    char *name;
    char *home; /* as the user database has it; NULL for a uid that it lacks */
    char *shell;
    bool is_self; /* the ids are this process's own, so there is nothing to switch */
};

int account_find(const char *name_or_uid, struct account *out, struct error *error);
/* Whoever called sudo if this process is root through it, else the process's own user. */
int account_of_caller(struct account *out, struct error *error);
void account_free(struct account *account);

/* Whether this process is root with root's capabilities, as it is not inside a sandbox. */
bool account_is_privileged(void);

/* Sets the effective ids and the groups to the account's, until account_resume. */
int account_assume(const struct account *account, struct error *error);
void account_resume(const struct account *account);
/* Permanently takes the account's ids, drops every capability and sets no_new_privs. */
int account_become(const struct account *account, struct error *error);
