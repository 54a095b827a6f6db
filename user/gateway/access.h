/* What the name rules, taken together, allow at one name and port. */
#pragma once

#include "policy/model.h"

enum access_kind {
    ACCESS_DENIED,
    ACCESS_PLAIN_HTTP, /* any request whose Host is the name */
    ACCESS_TLS,        /* passed through, if the TLS name is the name */
    ACCESS_ANY_TCP,    /* the same, and whatever is not TLS */
    ACCESS_INSPECTED,
};

struct access {
    enum access_kind kind;
    const char *rule; /* the deciding rule's origin, or NULL */
    bool is_exact;    /* some rule spells the name out */
    bool has_credential;
};

enum {
    HTTPS_PORT = 443,
};

struct access access_to(const struct policy *policy, const char *name, uint16_t port);
bool access_rule_applies(const struct name_rule *rule, const char *name, uint16_t port);
