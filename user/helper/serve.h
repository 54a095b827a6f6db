/* Serving one launcher, as root. Nothing that the launcher sends is trusted. */
#pragma once

#include "engine/helper/protocol.h"

/* Returns once the launcher has ended its sandbox or gone away. Through sudo, `quota` is NULL. */
void serve_launcher(int socket, const struct client_quota *quota);
/* Whether the table of requests has this type, with this size and number of descriptors. */
bool serve_accepts_form(const struct message *message);
