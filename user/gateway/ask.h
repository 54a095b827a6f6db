/* Holds a connection to an unlisted name, without looking the name up, until it is answered. */
#pragma once

#include "gateway/connection.h"

/* A connection's first phase. Unless the answer is a denial, it goes on with sniff_start. */
enum step ask_start(struct connection *connection);
