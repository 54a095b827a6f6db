/* The conditions of git's includeIf. */
#pragma once

#include "policy/resolver.h"

/* The facts that a condition is tested against. */
struct git_context {
    struct resolver *resolver;
    const char *home;      /* resolved, or NULL */
    string_list gitdirs;   /* the git directory, by each path that git tries */
    string_list worktrees; /* likewise for the top */
    char *branch;          /* NULL if HEAD names none */
    string_list urls;      /* of the remotes */
};

/* A pattern that starts with "./" starts at the directory of the file that holds the condition. */
bool git_condition_holds(const struct git_context *context, const char *condition,
                         const char *file);
void git_context_free(struct git_context *context);
