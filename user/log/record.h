/* One line of a decision log, read back. Its strings hold the original bytes again. */
#pragma once

#include <jansson.h>

#include "base/alloc.h"
#include "log/decision.h"

enum record_kind {
    RECORD_DECISION,
    RECORD_START,
    RECORD_LOST,
    RECORD_RELOAD,
    RECORD_EXIT,
    RECORD_WARNING,
    RECORD_COMMAND,
    RECORD_COMMAND_EXIT,
    RECORD_ASK,
    RECORD_UNKNOWN, /* an event that a later version added */
};

struct record {
    enum record_kind kind;
    const char *event;
    const char *time; /* "" if the line has none, like the next */
    const char *sandbox;
    uint64_t count;           /* 1 if the line has none */
    struct decision decision; /* of a RECORD_DECISION or RECORD_ASK, without its time */
    bool has_no_remedy;       /* the line says that no flag helps */
    json_t *json;
    string_list decoded;
};

/* Returns NULL, or what is wrong with the line. Free the record in either case. */
const char *record_parse(const char *line, size_t length, struct record *out);
void record_free(struct record *record);

/* NULL unless the value is a string. The text lives as long as the record. */
const char *record_text_of(struct record *record, const json_t *value);
const char *record_text(struct record *record, const char *key);
