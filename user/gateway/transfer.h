/* Carries an allowed request's body up and its response down, both at once and as they arrive. */
#pragma once

#include "gateway/connection.h"

/* The request's head is queued for the server. */
enum step transfer_start(struct connection *connection);
