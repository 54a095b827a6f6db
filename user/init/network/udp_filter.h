/*
 * Who may write to the sandbox's UDP sockets: this machine, the addresses that a rule allows, and
 * anyone who is not denied on a `listen` port. A classic socket filter, which needs no privilege,
 * drops the rest.
 */
#pragma once

#include "policy/model.h"

/* Replaces any earlier filter. 0 or -errno. */
int udp_filter_attach(int socket, const struct policy *policy);
/* The same for each UDP socket that the sandbox has made and still holds. */
void udp_filter_update_all(const struct policy *policy);
