/*
 * Trusted roots, parsed only as chains ask for them. OpenSSL takes tens of milliseconds over a
 * whole bundle, and a sandbox needs one or two of its certificates.
 */
#pragma once

#include <openssl/types.h>

struct roots;

/* The PEM text must outlive the roots. */
struct roots *roots_new(const char *pem);
/* For SSL_CTX_set_cert_verify_callback, with the roots as its argument. */
int roots_verify(X509_STORE_CTX *verification, void *context);
