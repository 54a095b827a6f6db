/* The sandbox's own CA. Its key exists only in this process's memory. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>

struct authority;

/* NULL on failure, with the cause in OpenSSL's error queue. */
struct authority *authority_new(void);
char *authority_pem(const struct authority *authority);
/* Gives the connection a certificate for the name, and its key. */
bool authority_certify(struct authority *authority, const char *name, SSL *connection);
