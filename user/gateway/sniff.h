/* Decides from the route and the client's first bytes how a connection is served, if at all. */
#pragma once

#include "gateway/connection.h"

/* Sets the name or the /etc/hosts address that the connection's index stands for. */
void sniff_identify(struct connection *connection);
/* Whether it is to an /etc/hosts address that an address rule allows. */
bool sniff_address_is_allowed(const struct connection *connection);
/* Reads the TLS name or the Host header from the client's first bytes, which stay in the socket. */
enum progress sniff_read_name(struct connection *connection, char name[HOST_NAME_SIZE]);
enum step sniff_start(struct connection *connection);
/*
 * Checks the client's first bytes on a port that takes any protocol, where the server may speak
 * first. It reports a refusal itself.
 */
enum progress sniff_check_opening(struct connection *connection);
