/* Java reads roots only from a key store. The launcher links no OpenSSL, so it writes this one. */
#pragma once

#include "base/buffer.h"

/* PKCS #12 with nothing encrypted or signed, which Java opens with any password or none. */
void java_store_write(const char *pem, struct buffer *out);
