/* Users, and acting with their rights. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct account {
    uid_t uid;
    gid_t gid;
    gid_t *groups;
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

/* Uses the account's rights on files until account_resume. */
int account_assume(const struct account *account, struct error *error);
void account_resume(const struct account *account);
/* For good: the account's ids, no capabilities even as root, and no way to gain any. */
int account_become(const struct account *account, struct error *error);
