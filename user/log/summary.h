/* The few denials that a person is shown when a run ends. */
#pragma once

#include "base/alloc.h"
#include "log/describe.h"

struct summary_entry {
    enum op op;
    char *reason; /* the denial's, or "" */
    char *target;
    size_t group_length; /* of the target's directory or host; with `op`, that makes a group */
    char *action;        /* safe to print, like the next two */
    char *details;
    char *remedy;
    uint64_t count;
    uint64_t nearby; /* denials in its group that have no entry */
};

/* Each kind has its own limit, so that a flood of one cannot hide the others. */
enum summary_kind {
    SUMMARY_HIDDEN_FILE, /* where credentials tend to be */
    SUMMARY_FILE,
    SUMMARY_OTHER,
    SUMMARY_KIND_COUNT,
};

/* All zeroes is empty. */
struct summary {
    VECTOR(struct summary_entry) entries[SUMMARY_KIND_COUNT];
    uint64_t total;
    uint64_t unlisted; /* denials that have neither an entry nor a group with one */
    bool has_blocked;  /* something was really denied, whatever the mode */
};

void summary_add(struct summary *summary, const struct decision *denial);
/* Adds nothing if there is nothing to tell. */
void summary_format(const struct summary *summary, uint64_t lost, bool has_log,
                    const struct palette *palette, struct buffer *out);
void summary_free(struct summary *summary);
