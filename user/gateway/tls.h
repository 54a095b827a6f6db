/* TLS on both sides of an inspected connection. */
#pragma once

#include <openssl/types.h>

struct tls;

/* Makes the CA and sends the launcher its certificate. roots_pem must outlive the result. */
struct tls *tls_new(const char *roots_pem);
/* Both give NULL on failure. */
SSL *tls_new_downstream(struct tls *tls, const char *name, int fd);
SSL *tls_new_upstream(struct tls *tls, const char *name, int fd);
