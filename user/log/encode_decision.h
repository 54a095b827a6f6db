/* A decision's members in the log's JSON. */
#pragma once

#include "base/buffer.h"
#include "log/decision.h"

/*
 * The decisions of a flood differ only in their target and remedy, so the rest of the last one
 * stays encoded. It starts as all zeroes.
 */
struct decision_encoder {
    struct decision last;   /* only the fields that `head` and `middle` come from are valid */
    struct buffer texts[6]; /* its strings point here */
    struct buffer head;     /* up to the target's opening quote */
    struct buffer middle;   /* from its closing quote to the remedy */
};

/* Adds the members from "event" on, except "count". */
void encode_decision(struct decision_encoder *encoder, const struct decision *decision,
                     struct buffer *out);
void decision_encoder_free(struct decision_encoder *encoder);
