/* Reads the ref updates that start a push, as gitprotocol-pack(5) lays them out. */
#pragma once

#include "policy/request/fit.h"

struct ref_update {
    char *ref;
    bool deletes;
};

struct git_push {
    VECTOR(struct ref_update) updates; /* none in git's probe for credentials */
    bool wants_report;                 /* the capability report-status, of either version */
    bool wants_side_band;
    bool is_complete;    /* the list has ended */
    const char *problem; /* why it cannot be judged, or NULL */
};

/* Neither complete nor with a problem if more of the body is needed. `encoding` may be NULL. */
struct git_push git_push_read(const struct request_body *body, const char *encoding);
void git_push_free(struct git_push *push);
/* Writes the response body that has git show the reason. False if the client would show none. */
bool git_push_write_refusal(const struct git_push *push, const char *reason, struct buffer *out);

/* Whether it starts with refs/ and passes git-check-ref-format(1). A pattern may hold '*'. */
bool git_ref_is_valid(const char *ref, bool is_pattern);
