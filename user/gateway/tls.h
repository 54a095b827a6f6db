/* TLS on both sides of an inspected connection. */
#pragma once

#include <openssl/types.h>

#include <stdbool.h>

struct tls;

/* The versions of HTTP that a peer may use, and which is preferred. */
enum tls_offer {
    TLS_ONLY_HTTP1,
    TLS_HTTP1_FIRST,
    TLS_HTTP2_FIRST,
};

/* Makes the CA and sends the launcher its certificate. roots_pem must outlive the result. */
struct tls *tls_new(const char *roots_pem);
/* Both give NULL on failure. */
SSL *tls_new_downstream(struct tls *tls, const char *name, int fd, enum tls_offer offer);
SSL *tls_new_upstream(struct tls *tls, const char *name, int fd, enum tls_offer offer);

/* After the handshake. The connection may be NULL. */
bool tls_chose_http2(const SSL *connection);
