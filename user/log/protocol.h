/* A decision as fields of a message, for the gateway and init to report theirs. */
#pragma once

#include "ipc/fields.h"
#include "log/decision.h"

void decision_write(struct buffer *body, const struct decision *decision);
/* The texts point into the body. False if it is malformed, which a compromised sender can make it.
 */
bool decision_read(struct cursor *body, struct decision *out);
