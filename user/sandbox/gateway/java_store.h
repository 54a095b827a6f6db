/* Java reads roots only from a key store. The launcher links no OpenSSL, so it writes this one. */
#pragma once

#include "base/buffer.h"

/*
 * PKCS #12 with nothing encrypted or signed, which Java opens with any password or none. It also
 * gets the unencrypted certificates of `cacerts`, a JKS or PKCS #12 store, which may be empty.
 */
void java_store_write(const char *pem, const struct buffer *cacerts, struct buffer *out);
