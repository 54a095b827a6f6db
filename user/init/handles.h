/*
 * Descriptors on the last few callers, which each thread of the broker keeps because opening one
 * costs as much as using it. Nothing that is read through them is kept. Each is tied to a thread
 * and not to its id, so once that thread has ended it fails, even if another has got the id.
 */
#pragma once

#include <fcntl.h>

#include "init/caller.h"

/* The kernel's PIDFD_THREAD, since Linux 6.9. */
#define PIDFD_OF_THREAD O_EXCL

/* Reads the start of /proc/PID/status, as a string. */
bool handles_read_status(const struct caller *caller, char *out, size_t size);
/*
 * A copy of the caller's descriptor, or -1 for any reason, such as that it is not its process's
 * main thread before Linux 6.9. A slower way must then tell what is wrong, if anything is.
 */
int handles_copy_fd(const struct caller *caller, int fd);
/* For a thread that ends. */
void handles_close_all(void);
