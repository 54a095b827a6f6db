/* Decides from the route and the client's first bytes how a connection is served, if at all. */
#pragma once

#include "gateway/connection.h"

/* Sets the name or the /etc/hosts address that the connection's index stands for. */
void sniff_identify(struct connection *connection);
enum step sniff_start(struct connection *connection);
/*
 * For a port that takes any protocol, where the server may speak first: whether the client's first
 * bytes may go on. A failure has been reported.
 */
enum progress sniff_check_opening(struct connection *connection);
