/* Resumes TLS sessions with servers, which saves parsing and verifying a chain each time. */
#pragma once

#include <openssl/types.h>

void tls_sessions_set_up(SSL_CTX *upstream);
/* Offers the latest session that was verified for this name, if there is one. */
void tls_sessions_offer(SSL *connection, const char *name);
