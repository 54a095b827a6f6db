/* Relays bytes both ways with splice(2), so they never enter this process's memory. */
#pragma once

#include "gateway/connection.h"

/* With checks_opening, the client's first bytes wait for sniff_check_opening. */
enum step relay_start(struct connection *connection, bool checks_opening);
void relay_free(struct relay *relay);
