/* The files that tell the command to trust the sandbox's CA. */
#pragma once

#include "sandbox/gateway/trust.h"

enum bundle_kind {
    BUNDLE_ALL,
    BUNDLE_EXTRA, /* without the system's roots */
    BUNDLE_JAVA,
    BUNDLE_KINDS,
};

/* Made, and still to be filled. */
struct gateway_bundles {
    int fds[BUNDLE_KINDS];
    size_t reserved[BUNDLE_KINDS];
};

/* Makes them empty in the directory, with a wgetrc. NULL on failure. */
struct gateway_bundles *gateway_bundles_make(const char *directory, struct error *error);
/*
 * Until they are freed, has the kernel hold up each open(2) of them and send the gateway
 * GATEWAY_WAKE_SIGNAL. False where there are no leases, and they must then be filled at once.
 */
bool gateway_bundles_lease(struct gateway_bundles *bundles, const struct gateway_trust *trust,
                           pid_t gateway);
/* `authority` is PEM, and may be empty. */
int gateway_bundles_fill(const struct gateway_bundles *bundles, const struct gateway_trust *trust,
                         const char *authority, struct error *error);
/* Takes NULL too. */
void gateway_bundles_free(struct gateway_bundles *bundles);

void gateway_bundles_add_variables(const char *directory, string_list *variables);
