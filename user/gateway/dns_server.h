/* Carries DNS messages over UDP and TCP. */
#pragma once

#include "gateway/admission.h"

void dns_server_read_datagram(struct gateway *gateway, int fd);
/* Takes ownership of an accepted TCP socket. */
void dns_server_adopt(struct gateway *gateway, int fd, const struct arrival *arrival);
