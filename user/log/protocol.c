#include "log/protocol.h"

void decision_write(struct buffer *body, const struct decision *decision)
{
    field_add_wide_number(body, (uint64_t)decision->time.tv_sec);
    field_add_number(body, (uint32_t)decision->time.tv_nsec);
    field_add_number(body, decision->verdict);
    field_add_number(body, decision->op);
    field_add_number(body, decision->is_probe);
    field_add_number(body, decision->pid);
    field_add_number(body, decision->uid);
    field_add_number(body, decision->reaper);
    field_add_number(body, decision->command_id);
    field_add_number(body, decision->ask_id);
    const char *texts[] = {decision->target, decision->other, decision->protocol, decision->rule,
                           decision->reason, decision->error, decision->remedy,   decision->comm};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        field_add_text(body, texts[i]);
}

bool decision_read(struct cursor *body, struct decision *out)
{
    *out = (struct decision){.time.tv_sec = (time_t)field_wide_number(body)};
    out->time.tv_nsec = field_number(body) % 1000000000;
    uint32_t verdict = field_number(body);
    uint32_t op = field_number(body);
    if (verdict >= VERDICT_COUNT || op >= OP_COUNT)
        return false;
    out->verdict = (enum verdict)verdict;
    out->op = (enum op)op;
    out->is_probe = field_number(body);
    out->pid = field_number(body);
    out->uid = field_number(body);
    out->reaper = field_number(body);
    out->command_id = field_number(body);
    out->ask_id = field_number(body);
    const char **texts[] = {&out->target, &out->other, &out->protocol, &out->rule,
                            &out->reason, &out->error, &out->remedy,   &out->comm};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        *texts[i] = field_optional_text(body);
    return !body->overrun && out->target;
}
