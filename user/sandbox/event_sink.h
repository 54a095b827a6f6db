/* Where a sandbox's events from the kernel and from the gateway meet its log. */
#pragma once

#include "engine/bpf/decode.h"
#include "engine/helper/helper.h"
#include "log/logger.h"
#include "sandbox/gateway/link.h"

/* Only a host scope has a second one. */
enum {
    GATEWAY_COUNT = 2
};

/* A `bpfsbx log -f`. */
struct follower {
    int socket;
    struct logger *logger;
};

struct journal {
    struct logger *logger;
    struct decoder decoder;
    struct logger_options options;
    struct gateway_link *gateways[GATEWAY_COUNT]; /* NULL where there is none */
    bool has_died[GATEWAY_COUNT];
    VECTOR(struct follower) followers;
    uint64_t verdicts[VERDICT_COUNT];
    uint64_t lost;
};

/* Opens a resolved path for appending, with the process's present rights. */
int journal_open_log(const char *path, struct error *error);
/* The journal must not move afterwards. */
void journal_init(struct journal *journal, const struct policy *policy,
                  const struct logger_options *options);
void journal_free(struct journal *journal);

struct keeper_listener journal_listener(struct journal *journal);
/* These two take the journal as their context. */
void journal_decision(void *context, const struct decision *decision);
void journal_lost(void *context, uint64_t count);
void journal_reload(struct journal *journal, const struct reload_event *reload);
/* Those of audit mode too. */
long long journal_denials(const struct journal *journal);
/* As logger_flush. */
int journal_flush(struct journal *journal);
void journal_warning(struct journal *journal, const struct warning_event *warning);
void journal_end(struct journal *journal, const struct exit_event *end);
/* Takes the socket, and sends it every later line. */
void journal_add_follower(struct journal *journal, int socket);

/* What to poll for a gateway, or -1. */
int journal_gateway_fd(const struct journal *journal, size_t index);
void journal_drain_gateways(struct journal *journal);
void journal_stop_gateway(struct journal *journal, size_t index);
/* Fills in the gateways' part of a plan's options. */
void journal_add_routes(const struct journal *journal, struct plan_options *options);
