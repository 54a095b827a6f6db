/* Has the launcher run a credential's command again, once its secret is old or rejected. */
#pragma once

#include "gateway/gateway.h"

/* Starts each secret's lifetime. */
void renewal_set_up(struct gateway *gateway);
/* Whether the secret may be used. If not, a renewal is under way, and is_renewing shows its end. */
bool renewal_is_fresh(struct secret *secret);
/* For a 401. `renewals` is the secret's count when it was sent, so a late answer does nothing. */
void renewal_reject(struct secret *secret, uint32_t renewals);
/* Takes a GATEWAY_SECRET message, and wakes the connections. False if it is malformed. */
bool renewal_take(struct gateway *gateway, struct cursor *message);
