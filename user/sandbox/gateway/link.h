/* The launcher's side of bpfsbx-gateway. Nothing here is global, so a daemon may hold many. */
#pragma once

#include "base/account.h"
#include "engine/route.h"
#include "log/decision.h"
#include "policy/model.h"
#include "sandbox/gateway/protocol.h"

struct gateway_link;

/* Both are called from gateway_drain, and may be NULL. */
struct gateway_watcher {
    /* Sets a decision's task. With this, the gateway holds each refusal until it has returned. */
    void (*find_task)(void *context, const struct gateway_client *client, struct decision *out);
    /* Must lead to one gateway_release, then or later. Without it, each question is a denial. */
    void (*on_question)(void *context, const struct gateway_question *question);
    void *context;
};

/* Borrowed only during gateway_start, but the caller and the environment must outlast the link. */
struct gateway_options {
    const struct policy *policy;
    const struct account *user;   /* the gateway runs as this one */
    const struct account *caller; /* credential files and SSL_CERT_FILE open with its rights */
    char *const *environment;     /* the caller's: secrets, proxies, SSL_CERT_FILE; may be NULL */
    const char *directory;        /* exists and the command can read it; gets the CA bundles */
    const char *hosts;            /* the text to use in place of /etc/hosts, or NULL */
    const char *resolv_conf;      /* the same for /etc/resolv.conf */
    bool audit;
    bool report_allowed; /* else only refusals and failures are reported */
    bool has_broker;     /* a seccomp broker connects for the task, so it can send a ticket */
    /* The CA is made and the bundles are filled by gateway_drain, once something needs them. */
    bool defers_authority;
    struct gateway_watcher watcher; /* its context must last as long as the link */
};

/* In host order. DNS is at 127.0.0.1 and ::1; the last two are 0 on a machine without IPv6. */
struct gateway_ports {
    uint16_t relay; /* TCP, where routes lead; 0 in audit mode */
    uint16_t dns_udp4;
    uint16_t dns_tcp4;
    uint16_t dns_udp6;
    uint16_t dns_tcp6;
};

typedef VECTOR(struct route) route_list;
typedef void gateway_decision_fn(void *context, const struct decision *decision);

/* True in audit mode, if the policy allows a name or asks, or denies one and allows addresses. */
bool gateway_is_needed(const struct policy *policy, bool audit);

/* Forks a child, in the calling process's cgroup. Waits for it only to get the CA. */
int gateway_start(const struct gateway_options *options, struct gateway_link **out,
                  struct error *error);
/*
 * Replaces the address and name rules, and returns once the gateway applies them. Ports and the
 * targets of existing routes do not change. The first inspected rule adds variables. Afterwards
 * read gateway_routes again and call gateway_drain. On failure the old rules stay.
 */
int gateway_reload(struct gateway_link *link, const struct policy *policy, struct error *error);
/*
 * Call it once the sandbox is empty. Lets the gateway forward the command's last data, reports the
 * last decisions, reaps the child and frees the link. link and on_decision may be NULL.
 */
void gateway_stop(struct gateway_link *link, gateway_decision_fn *on_decision, void *context);

const struct gateway_ports *gateway_ports(const struct gateway_link *link);
const struct gateway_ticket *gateway_ticket(const struct gateway_link *link);
/* Routes rank below address rules that deny and above those that allow. Audit mode has none. */
const route_list *gateway_routes(const struct gateway_link *link);
/* NAME=VALUE: placeholders and CA bundles. They replace any other value that the command has. */
const string_list *gateway_variables(const struct gateway_link *link);

/* Readable when gateway_drain has work. Until then the gateway may block, but it loses nothing. */
int gateway_fd(const struct gateway_link *link);
/*
 * Waits only for a deferred CA, and for room to send releases and secrets. Fails when the gateway
 * has died, with the cause in error; stop polling gateway_fd then, and still call gateway_stop.
 */
int gateway_drain(struct gateway_link *link, gateway_decision_fn *on_decision, void *context,
                  struct error *error);
/* Lets a held connection go on, or has it reset. The next gateway_drain tells the gateway. */
void gateway_release(struct gateway_link *link, uint32_t hold, bool allows);
/*
 * The name that DNS or /etc/hosts last gave this address for, or NULL. Call gateway_drain first:
 * the gateway sends the launcher a name before it answers the task. Valid until the next drain.
 */
const char *gateway_name_of(const struct gateway_link *link, const struct in6_addr *address);
