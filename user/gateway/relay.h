/* Passes bytes both ways unread. They go through pipes, and never enter this process. */
#pragma once

#include "gateway/connection.h"

/* With checks_opening, the client's first bytes wait for sniff_check_opening. */
enum step relay_start(struct connection *connection, bool checks_opening);
void relay_free(struct relay *relay);
