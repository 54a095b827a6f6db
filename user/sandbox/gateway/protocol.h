/* The messages between the launcher and bpfsbx-gateway. Both programs link this. */
#pragma once

#include "base/hosts.h"
#include "base/socket_lookup.h"
#include "engine/route.h"
#include "ipc/message.h"
#include "log/decision.h"
#include "policy/model.h"

/* The descriptors that the gateway inherits. A listener that does not apply is left closed. */
enum gateway_descriptor {
    GATEWAY_FD_CHANNEL = 3,
    GATEWAY_FD_RELAY,
    GATEWAY_FD_DNS_UDP4,
    GATEWAY_FD_DNS_TCP4,
    GATEWAY_FD_DNS_UDP6,
    GATEWAY_FD_DNS_TCP6,
    GATEWAY_FD_END,
};

enum {
    /* After the channel closes, the gateway has this long to forward the data that it holds. */
    GATEWAY_LINGER_MS = 2000,
    /* How long a refusal waits for the launcher to find the task, which may exit once it has it. */
    GATEWAY_HOLD_MS = 1000,
    /* How long a question waits for its answer. */
    GATEWAY_ASK_MS = 2 * 60 * 1000,
    GATEWAY_MAX_CONNECTIONS = 8192,
};

enum gateway_message {
    /* From the launcher: the first two once, then rules at the start and at each reload. */
    GATEWAY_HELLO = MESSAGE_FIRST_TYPE, /* empty, so that the first release's gateway rejects it */
    GATEWAY_SETTINGS,
    GATEWAY_RULES,
    GATEWAY_RELEASE, /* a hold's number, and whether its connection is allowed */
    GATEWAY_SECRET,  /* a credential's name, and its new secret or else why there is none */
    GATEWAY_ROOTS,   /* the PEM certificates to trust upstream, once a rule is inspected */
    /* From the gateway. */
    GATEWAY_WANTS_ROOTS,   /* it has started, and serves nothing until it has them */
    GATEWAY_AUTHORITY,     /* the answer to the roots: the CA's certificate as PEM */
    GATEWAY_RULES_APPLIED, /* the answer to a reload */
    GATEWAY_BINDING,       /* an address, and the name that DNS gave it for */
    GATEWAY_DECISION,      /* a decision, its client, and its hold's number or 0 */
    GATEWAY_QUESTION,
    GATEWAY_RENEW,   /* the name of a credential whose command is to run again */
    GATEWAY_FAILURE, /* why the gateway is exiting */
};

#define GATEWAY_OTHER_BUILD "it and bpfsbx are of different builds"

struct secret {
    char *name;        /* the credential's */
    char *header;      /* the request header that carries the secret */
    char *format;      /* that header's value, with a place for the secret */
    char *placeholder; /* what the command is given instead of the secret */
    char *value;       /* NULL if no rule used the credential at the start */
    bool is_unasked;   /* the command has no placeholder, so every listed request gets the secret */
    bool is_renewable; /* it comes from a command */
    uint64_t refresh_ms; /* as in struct credential */
    /* The rest is the gateway's own state; see renewal.h. */
    char *previous;       /* the value before this one, which responses may still repeat */
    char *failure;        /* why the last renewal failed, or NULL */
    uint64_t obtained_ms; /* by CLOCK_BOOTTIME */
    uint32_t renewals;
    bool is_rejected; /* a server has answered this value with 401 */
    bool is_renewing;
};

struct proxy {
    char *host; /* NULL for none */
    uint16_t port;
    char *login;    /* "user:password", or NULL */
    char *bypassed; /* NO_PROXY, or NULL */
};

struct settings {
    bool audit;          /* answer DNS with real addresses, and relay nothing */
    bool report_allowed; /* report allowed decisions too */
    bool holds_refusals; /* for GATEWAY_HOLD_MS, or until the launcher releases them */
    bool inspects;       /* one of the first rules is inspected, so roots will follow */
    char *resolv_conf;   /* a container's, to use in place of /etc/resolv.conf; or NULL */
    struct gateway_ticket ticket;
    struct proxy proxy;
    VECTOR(struct secret) secrets;
};

typedef VECTOR(uint16_t) port_list;

struct rules {
    struct policy policy; /* the network rules only */
    port_list ports;      /* indexed by a route's slot */
    host_list hosts;      /* the part of /etc/hosts that the gateway may need */
};

/* The socket that a query or a connection came from. All zeroes is none. */
struct gateway_client {
    uint32_t protocol; /* IPPROTO_TCP or IPPROTO_UDP */
    struct endpoint source;
    struct endpoint gateway;
    uint64_t inode; /* from the broker's greeting, or 0 */
};

/* A connection that the gateway holds until it is told whether to allow it. */
struct gateway_question {
    uint32_t hold;
    const char *name;
    uint16_t port;
    struct gateway_client client;
};

/* Each _write function appends a whole message, and each _read function takes a message's body. */
void settings_write(struct buffer *out, const struct settings *settings);
bool settings_read(struct cursor *body, struct settings *out);
/* Wipes the secrets. */
void settings_free(struct settings *settings);

void rules_write(struct buffer *out, const struct policy *policy, const port_list *ports,
                 const host_list *hosts);
bool rules_read(struct cursor *body, struct rules *out);
void rules_free(struct rules *rules);

void gateway_question_write(struct buffer *out, const struct gateway_question *question);
/* The name points into the body, and is still to be checked. */
bool gateway_question_read(struct cursor *body, struct gateway_question *out);

/* These two take a part of a body. */
void gateway_client_add(struct buffer *body, const struct gateway_client *client);
struct gateway_client gateway_client_take(struct cursor *body);

/* One of value and failure is NULL. */
void gateway_secret_write(struct buffer *out, const char *name, const char *value,
                          const char *failure);
/* A message whose body is one text. */
void gateway_text_write(struct buffer *out, enum gateway_message type, const char *text);
/* False unless the body is a decision that a gateway can make. The texts point into the body. */
bool gateway_decision_read(struct cursor *body, struct decision *out);
