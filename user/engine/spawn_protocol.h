/* A spawn request in a memfd, so that only the command's own process ever reads it. */
#pragma once

#include "base/buffer.h"
#include "engine/spawn.h"
#include "ipc/fields.h"

/* Writes all but the descriptors. Gives the memfd, or -errno. */
int spawn_write_request(const struct spawn_request *request);
/* The request points to the mask, and into memory that is never freed. Gives 0 or -errno. */
int spawn_read_request(int memory, sigset_t *mask, struct spawn_request *out);

/* The list ends with NULL. What is read points into the body; the list itself is the caller's. */
void spawn_write_texts(struct buffer *body, char *const *texts);
char **spawn_read_texts(struct cursor *body);
