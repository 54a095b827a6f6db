#include "log/record.h"

#include <string.h>

#include "base/cleanup.h"
#include "log/encode.h"

const char *record_text_of(struct record *record, const json_t *value)
{
    const char *text = json_string_value(value);
    if (!text || !strchr(text, '\\'))
        return text;
    char *bytes = xstrdup(text);
    encode_undo(bytes);
    *VECTOR_PUSH(&record->decoded) = bytes;
    return bytes;
}

const char *record_text(struct record *record, const char *key)
{
    return record_text_of(record, json_object_get(record->json, key));
}

static const char *text_or(struct record *record, const char *key, const char *fallback)
{
    const char *text = record_text(record, key);
    return text ? text : fallback;
}

static json_int_t number(const struct record *record, const char *key)
{
    return json_integer_value(json_object_get(record->json, key));
}

static const char *parse_decision(struct record *record)
{
    struct decision *decision = &record->decision;
    *decision = (struct decision){
        .verdict = verdict_by_name(text_or(record, "verdict", "")),
        .op = op_by_name(text_or(record, "op", "")),
        .target = record_text(record, "target"),
        .other = record_text(record, "other"),
        .protocol = record_text(record, "protocol"),
        .rule = text_or(record, "rule", "default"),
        .reason = record_text(record, "reason"),
        .error = record_text(record, "error"),
        .remedy = record_text(record, "remedy"),
        .is_probe = json_is_true(json_object_get(record->json, "probe")),
        .pid = (uint32_t)number(record, "pid"),
        .uid = (uint32_t)number(record, "uid"),
        .comm = record_text(record, "comm"),
        .ask_id = (uint32_t)number(record, record->kind == RECORD_ASK ? "id" : "ask_id"),
    };
    record->has_no_remedy = json_is_null(json_object_get(record->json, "remedy"));
    if (decision->verdict == VERDICT_COUNT && record->kind == RECORD_DECISION)
        return "its verdict is missing or unknown";
    if (decision->op == OP_COUNT)
        return "its op is missing or unknown";
    return decision->target ? NULL : "it has no target";
}

const char *record_parse(const char *line, size_t length, struct record *out)
{
    static const char *const events[] = {
        [RECORD_DECISION] = "decision", [RECORD_START] = "start",
        [RECORD_LOST] = "lost",         [RECORD_RELOAD] = "reload",
        [RECORD_EXIT] = "exit",         [RECORD_WARNING] = "warning",
        [RECORD_COMMAND] = "command",   [RECORD_COMMAND_EXIT] = "command_exit",
        [RECORD_ASK] = "ask",
    };
    _Static_assert(ARRAY_SIZE(events) == RECORD_UNKNOWN, "an event has no name");

    *out = (struct record){.json = json_loadb(line, length, 0, NULL)};
    if (!json_is_object(out->json))
        return "it is not a JSON object";
    out->event = record_text(out, "event");
    if (!out->event)
        return "it has no event";
    if (number(out, "v") != 1)
        return "it is not of version 1";
    while (out->kind < RECORD_UNKNOWN && strcmp(out->event, events[out->kind]) != 0)
        out->kind++;
    out->time = text_or(out, "time", "");
    out->sandbox = text_or(out, "sandbox", "");
    out->count = number(out, "count") > 0 ? (uint64_t)number(out, "count") : 1;
    return out->kind == RECORD_DECISION || out->kind == RECORD_ASK ? parse_decision(out) : NULL;
}

void record_free(struct record *record)
{
    json_decref(record->json);
    string_list_free(&record->decoded);
    *record = (struct record){0};
}
