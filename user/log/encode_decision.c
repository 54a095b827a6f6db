#include "log/encode_decision.h"

#include "log/encode.h"

static inline bool is_same_text(const char *one, const char *other)
{
    return one && other ? !strcmp(one, other) : one == other;
}

/* Compares every field that encode_head and encode_middle read. */
static bool differs_only_in_target(const struct decision *one, const struct decision *other)
{
    return one->verdict == other->verdict && one->op == other->op && one->pid == other->pid &&
           one->uid == other->uid && one->command_id == other->command_id &&
           one->ask_id == other->ask_id && is_same_text(one->rule, other->rule) &&
           is_same_text(one->comm, other->comm) && is_same_text(one->other, other->other) &&
           is_same_text(one->protocol, other->protocol) &&
           is_same_text(one->reason, other->reason) && is_same_text(one->error, other->error);
}

static void remember(struct decision_encoder *encoder, const struct decision *decision)
{
    struct decision *last = &encoder->last;
    *last = *decision;
    const char **texts[] = {&last->rule,     &last->comm,   &last->other,
                            &last->protocol, &last->reason, &last->error};
    _Static_assert(ARRAY_SIZE(texts) == ARRAY_SIZE(encoder->texts), "each text has a buffer");
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        if (!*texts[i])
            continue;
        encoder->texts[i].length = 0;
        buffer_add_text(&encoder->texts[i], *texts[i]);
        *texts[i] = encoder->texts[i].data;
    }
}

static void encode_head(struct buffer *out, const struct decision *decision)
{
    ENCODE_LITERAL(out, ",\"event\":\"decision\",\"verdict\":\"");
    buffer_add_text(out, verdict_name(decision->verdict));
    ENCODE_LITERAL(out, "\",\"op\":\"");
    buffer_add_text(out, op_name(decision->op));
    ENCODE_LITERAL(out, "\",\"target\":\"");
}

static void encode_middle(struct buffer *out, const struct decision *decision)
{
    ENCODE_LITERAL(out, "\",\"rule\":");
    encode_string(out, decision->rule ? decision->rule : "default");
    if (decision->pid) {
        ENCODE_LITERAL(out, ",\"pid\":");
        encode_number(out, decision->pid);
    }
    ENCODE_LITERAL(out, ",\"uid\":");
    encode_number(out, decision->uid);
    if (decision->command_id) {
        ENCODE_LITERAL(out, ",\"command_id\":");
        encode_number(out, decision->command_id);
    }
    if (decision->ask_id) {
        ENCODE_LITERAL(out, ",\"ask_id\":");
        encode_number(out, decision->ask_id);
    }
    encode_member(out, "comm", decision->comm);
    encode_member(out, "other", decision->other);
    encode_member(out, "protocol", decision->protocol);
    encode_member(out, "reason", decision->reason);
    encode_member(out, "error", decision->error);
}

void encode_decision(struct decision_encoder *encoder, const struct decision *decision,
                     struct buffer *out)
{
    if (!encoder->head.length || !differs_only_in_target(&encoder->last, decision)) {
        remember(encoder, decision);
        encoder->head.length = encoder->middle.length = 0;
        encode_head(&encoder->head, decision);
        encode_middle(&encoder->middle, decision);
    }
    encode_raw(out, encoder->head.data, encoder->head.length);
    encode_contents(out, decision->target ? decision->target : "");
    encode_raw(out, encoder->middle.data, encoder->middle.length);
    if (decision->remedy) {
        ENCODE_LITERAL(out, ",\"remedy\":\"");
        encode_contents(out, decision->remedy);
        ENCODE_LITERAL(out, "\"");
    } else if (decision->verdict != VERDICT_ALLOW) {
        ENCODE_LITERAL(out, ",\"remedy\":null");
    }
    if (decision->is_probe)
        ENCODE_LITERAL(out, ",\"probe\":true");
}

void decision_encoder_free(struct decision_encoder *encoder)
{
    for (size_t i = 0; i < ARRAY_SIZE(encoder->texts); i++)
        buffer_free(&encoder->texts[i]);
    buffer_free(&encoder->head);
    buffer_free(&encoder->middle);
}
