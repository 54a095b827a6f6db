/* Where a sandbox's events from the kernel and from the gateway meet its log. */
#pragma once

#include "engine/bpf/decode.h"
#include "engine/engine.h"
#include "log/logger.h"
#include "sandbox/gateway/link.h"
#include "snapshot/recorder.h"

/* Only a host scope has a second one. */
enum {
    GATEWAY_COUNT = 2
};

/* A `bpfsbx log -f`. */
struct follower {
    int socket;
    struct logger *logger;
};

/* Sees events before the log does. All zeroes is none. */
struct sink_observer {
    void (*on_decision)(void *context, struct decision *decision); /* may add to it */
    void (*on_lost)(void *context, uint64_t count);
    void (*on_warning)(void *context, const struct warning_event *warning);
    void *context;
};

struct event_sink {
    struct sink_observer observer;
    struct recorder *recorder; /* NULL without --snapshot */
    struct logger *logger;
    struct decoder decoder;
    struct logger_options options;
    struct gateway_link *gateways[GATEWAY_COUNT]; /* NULL where there is none */
    bool has_died[GATEWAY_COUNT];
    struct error gateway_failure; /* of the last that died */
    VECTOR(struct follower) followers;
    uint64_t verdicts[VERDICT_COUNT];
    uint64_t lost;
};

/* Opens a resolved path for appending, with the process's present rights. */
int event_sink_open_log(const char *path, struct error *error);
/* The event sink must not move afterwards. */
void event_sink_init(struct event_sink *sink, const struct policy *policy,
                     const struct logger_options *options);
void event_sink_free(struct event_sink *sink);

struct engine_listener event_sink_listener(struct event_sink *sink);
/* These two take the event sink as their context. */
void event_sink_decision(void *context, const struct decision *decision);
void event_sink_lost(void *context, uint64_t count);
void event_sink_reload(struct event_sink *sink, const struct reload_event *reload);
void event_sink_ask(struct event_sink *sink, const struct ask_event *ask);
/* Writes the event's line, and nothing else, to a file. */
void event_sink_write_ask(const struct event_sink *sink, int fd, const struct ask_event *ask);
void event_sink_command(struct event_sink *sink, const struct command_start_event *start);
void event_sink_command_end(struct event_sink *sink, uint32_t id, const struct exit_event *end);
/* The values that a log must mask. */
string_list event_sink_secrets(const struct event_sink *sink);
/* Those of audit mode too. */
long long event_sink_denials(const struct event_sink *sink);
/* As logger_flush. */
int event_sink_flush(struct event_sink *sink);
void event_sink_warning(struct event_sink *sink, const struct warning_event *warning);
void event_sink_end(struct event_sink *sink, const struct exit_event *end);
/* Takes the socket, and sends it every later line. Gives the logger that does so. */
struct logger *event_sink_add_follower(struct event_sink *sink, int socket);
void event_sink_drop_followers(struct event_sink *sink);

/* What to poll for a gateway, or -1. */
int event_sink_gateway_fd(const struct event_sink *sink, size_t index);
void event_sink_drain_gateways(struct event_sink *sink);
/* Once one has died. It borrows from the event sink. */
struct warning_event event_sink_gateway_warning(const struct event_sink *sink);
void event_sink_stop_gateway(struct event_sink *sink, size_t index);
/* Valid until a gateway is given new rules or stopped. */
struct gateway_routing event_sink_routing(const struct event_sink *sink);
