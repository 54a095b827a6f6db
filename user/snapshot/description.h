/* A snapshot's snapshot.json. */
#pragma once

#include "snapshot/store.h"

void description_write(const struct snapshot *snapshot, struct buffer *out);
/* Gives 0, -EBADMSG, or -EPROTONOSUPPORT for a later format. It leaves the place and the id. */
int description_read(const struct buffer *text, struct snapshot *out);
