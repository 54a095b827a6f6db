/* Where a sandbox's events from the kernel and from the gateway meet its log. */
#pragma once

#include "engine/decode.h"
#include "log/logger.h"
#include "sandbox/gateway_link.h"
#include "sandbox/keeper.h"

struct journal {
    struct logger *logger;
    struct decoder decoder;
    struct gateway_link *gateway; /* NULL if there is none */
    bool gateway_has_died;
};

/* Opens a resolved path for appending, with the process's present rights. */
int journal_open_log(const char *path, struct error *error);
/* The journal must not move afterwards. */
void journal_init(struct journal *journal, const struct policy *policy,
                  const struct logger_options *options);
void journal_free(struct journal *journal);

struct keeper_listener journal_listener(struct journal *journal);
/* What to poll for the gateway, or -1. */
int journal_gateway_fd(const struct journal *journal);
void journal_drain_gateway(struct journal *journal);
void journal_stop_gateway(struct journal *journal);
/* Fills in the gateway's part of a plan's options. */
void journal_add_routes(const struct journal *journal, struct plan_options *options);
