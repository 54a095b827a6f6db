/* What the launcher tells the gateway, and its form on the channel. Both programs link this. */
#pragma once

#include "base/hosts.h"
#include "policy/model.h"
#include "sandbox/gateway/wire.h"

struct secret {
    char *name; /* the credential's */
    char *header;
    char *format;
    char *placeholder;
    char *value; /* NULL where no rule used the credential at the start */
};

struct proxy {
    char *host; /* NULL for none */
    uint16_t port;
    char *login;    /* "user:password", or NULL */
    char *bypassed; /* NO_PROXY, or NULL */
};

struct settings {
    bool audit;
    bool report_allowed;
    char *roots; /* PEM; NULL where nothing is inspected */
    struct proxy proxy;
    VECTOR(struct secret) secrets;
};

typedef VECTOR(uint16_t) port_list;

struct rules {
    struct policy policy; /* addresses and names only */
    port_list ports;      /* by slot */
    host_list hosts;      /* the part of /etc/hosts that the gateway may need */
};

void settings_write(struct buffer *out, const struct settings *settings);
bool settings_read(struct cursor *message, struct settings *out);
/* Wipes the secrets. */
void settings_free(struct settings *settings);

void rules_write(struct buffer *out, const struct policy *policy, const port_list *ports,
                 const host_list *hosts);
bool rules_read(struct cursor *message, struct rules *out);
void rules_free(struct rules *rules);
