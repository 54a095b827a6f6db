/* Decisions in words that are safe on a terminal, for the summary and for `bpfsbx log`. */
#pragma once

#include "base/buffer.h"
#include "log/decision.h"

/* Escape sequences, or empty strings where colour is not wanted. */
struct palette {
    const char *bad;
    const char *warning;
    const char *good;
    const char *faint;
    const char *plain;
};

const struct palette *palette_for(int fd);

/* Such as "read /etc/shadow". A name longer than limit bytes loses its middle. */
void describe_action(struct buffer *out, const struct decision *decision, size_t limit);
/* Such as "connect example.com:443 (curl[42])". */
void describe_question(struct buffer *out, const struct decision *question);
/* Such as "to allow: --read /opt/sdk". */
void describe_remedy(struct buffer *out, const char *remedy);
const char *plural(uint64_t count);
