/* Showing long output through the user's pager. */
#pragma once

#include <sys/types.h>

struct pager {
    int fd;    /* where to write */
    pid_t pid; /* 0 if that is stdout itself */
};

/* Starts $PAGER or less if stdout is a terminal. */
struct pager pager_open(void);
/* Waits for it. Gives `written`, the result of the writing, or 0 if the user only quit early. */
int pager_close(struct pager *pager, int written);
