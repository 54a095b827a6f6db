/* Decides from the route and the client's first bytes how a connection is served, if at all. */
#pragma once

#include "gateway/connection.h"

/* Sets the name or the /etc/hosts address that the connection's index stands for. */
void sniff_identify(struct connection *connection);
enum step sniff_start(struct connection *connection);
/*
 * Checks the client's first bytes on a port that takes any protocol, where the server may speak
 * first. It reports a refusal itself.
 */
enum progress sniff_check_opening(struct connection *connection);
