/* How the launcher of `start` lets go of its caller, who may wait for the end of its output. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"

/* Each descriptor is -1 where there is none. */
struct detachment {
    int lifeline;          /* what was standard input, if that was a pipe or a socket */
    int reports;           /* a memfd that is now stderr */
    int parent;            /* a socket to the process that the caller waits for */
    int callers_stderr;    /* until detach_finish, for showing progress */
    string_list inherited; /* the numbers of the descriptors that the caller left open */
};

/*
 * Forks, and returns only in the child. The parent passes on what the child reports until
 * detach_finish, and exits with 0 then, or with the child's status if that ends first.
 */
int detach_begin(struct detachment *out, struct error *error);
/* In place of that, for a launcher that stays in the foreground. */
int detach_input(struct detachment *out, struct error *error);
/* Prints the name on the caller's standard output. Fails if the caller is gone. */
int detach_finish(struct detachment *detachment, const char *name, struct error *error);
