/* A decision as fields of a message, for the gateway and init to report theirs. */
#pragma once

#include "ipc/fields.h"
#include "log/decision.h"

void decision_write(struct buffer *body, const struct decision *decision);
/* False if the body is malformed. The texts point into the body. */
bool decision_read(struct cursor *body, struct decision *out);
