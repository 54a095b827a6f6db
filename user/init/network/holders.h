/* The sockets that the sandbox's tasks have open, as /proc shows them. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef void holder_visitor(pid_t process, int fd, uint64_t inode, void *context);

/* It misses a socket that is being moved, or is in a message that no one has received yet. */
void holders_visit(holder_visitor *visit, void *context);
