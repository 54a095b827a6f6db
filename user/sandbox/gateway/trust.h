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
};

int gateway_trust_read(const struct gateway_options *options, struct gateway_trust *out,
                       struct error *error);
const char *gateway_trust_upstream(const struct gateway_trust *trust);
/* Writes the bundles and a wgetrc into the directory, and adds the variables that point at them. */
int gateway_trust_publish(const struct gateway_trust *trust, const char *authority,
                          const char *directory, string_list *variables, struct error *error);
void gateway_trust_free(struct gateway_trust *trust);
