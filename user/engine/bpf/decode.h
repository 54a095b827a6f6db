/* Turning the kernel's events into decisions: the target's name, the rule, and the remedy. */
#pragma once

#include "base/buffer.h"
#include "bpf/shared.h"
#include "log/decision.h"
#include "policy/model.h"

struct decoder {
    const struct policy *policy;
    /* Optional. Returns the host name for which the gateway gave out an address, or NULL. */
    const char *(*name_of)(void *context, const struct in6_addr *address);
    void *context;

    struct {
        uint64_t wall_ns;
        uint64_t boot_ns;
    } clocks; /* as last read */

    /* The last decision's strings point into the rest. */
    struct buffer paths[2];
    struct buffer remedy;
    char comm[17];
};

/* False if the event is malformed. The decision is valid until the next call. */
bool decode_event(struct decoder *decoder, const struct event *event, size_t size,
                  struct decision *out);
void decoder_free(struct decoder *decoder);

/* The parts of decode_event. Each may add to decoder->remedy. */
void decoder_reset(struct decoder *decoder);
const char *decoder_remedy(const struct decoder *decoder);
void decode_file(struct decoder *decoder, const struct event *event, struct decision *out);
void decode_address(struct decoder *decoder, const struct event *event, struct decision *out);
void decode_abstract(struct decoder *decoder, const struct event *event, struct decision *out);
