/* A place that packages are downloaded from. */
#pragma once

#include "policy/builder.h"

struct registry_site {
    char *host;         /* as the URL has it, with any port, in lower case */
    char *path;         /* without a final slash, so "" for the whole host */
    bool is_http;       /* without TLS */
    char *secret;       /* for what lies below the path; or NULL */
    const char *format; /* of the Authorization header, as in struct credential */
};

typedef VECTOR(struct registry_site) registry_sites;

/* Reads "http[s]://[LOGIN@]HOST[/PATH]" or "//HOST[/PATH]". Free `out` only if this is true. */
bool registry_site_parse(const char *url, struct registry_site *out);
/* Adds a site at the model's host, unless the secret is NULL. Takes ownership of the secret. */
void registry_sites_add_login(registry_sites *sites, const struct registry_site *model,
                              const char *path, char *secret, const char *format);
void registry_site_free(struct registry_site *site);
void registry_sites_free(registry_sites *sites);
/* Whether no task can change where the setting is written. */
bool registry_trusts_source(struct policy_builder *builder, const char *source);
