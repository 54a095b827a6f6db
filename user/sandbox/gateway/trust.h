/* Which certificates the gateway trusts upstream, and which the command is told to trust. */
#pragma once

#include "base/buffer.h"
#include "sandbox/gateway/link.h"

/* PEM certificates, and nothing else that their files held; and one key store. */
struct gateway_trust {
    struct buffer system;
    struct buffer callers;    /* from SSL_CERT_FILE */
    struct buffer node_extra; /* from NODE_EXTRA_CA_CERTS, which the command's value replaces */
    struct buffer cacerts;    /* the store of the JDK at JAVA_HOME, which ours replaces */
    size_t system_bytes;      /* the most that `system` will hold */
    bool has_unread;
    int unread; /* the system's bundle */
};

/* With defers_authority, it may leave the system's roots to gateway_trust_read_rest. */
int gateway_trust_read(const struct gateway_options *options, struct gateway_trust *out,
                       struct error *error);
void gateway_trust_read_rest(struct gateway_trust *trust);
const char *gateway_trust_upstream(const struct gateway_trust *trust);
void gateway_trust_free(struct gateway_trust *trust);

/* Adds nothing else, since a caller's file may hold a private key too. */
void gateway_add_certificates(struct buffer *out, const char *pem);
