/* What the name rules, taken together, allow at one name and port. */
#pragma once

#include "policy/model.h"

/* Where several rules apply, the kind that is listed last wins. */
enum access_kind {
    ACCESS_DENIED,
    ACCESS_PLAIN_HTTP, /* any request whose Host is the name */
    ACCESS_TLS,        /* passed through, if the TLS name is the name */
    ACCESS_ANY_TCP,    /* like ACCESS_TLS, and any protocol but TLS passes too */
    ACCESS_INSPECTED,  /* the gateway ends TLS and checks each request */
};

struct access {
    enum access_kind kind;
    const char *rule;    /* the deciding rule's origin, or NULL */
    bool is_exact;       /* some rule has the exact name, not a wildcard */
    bool has_credential; /* some rule attaches a credential */
    bool has_git;        /* some rule has `git` */
};

enum {
    HTTPS_PORT = 443,
};

struct access access_to(const struct policy *policy, const char *name, uint16_t port);
bool access_rule_applies(const struct name_rule *rule, const char *name, uint16_t port);
