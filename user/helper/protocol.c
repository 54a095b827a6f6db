#include "helper/protocol.h"

#include <string.h>

#include "engine/privileged/pins.h"

#define MAX_LIMIT (1ULL << 46)

int message_read_open(const struct message *message, struct slot_record *record,
                      struct error *error)
{
    const struct open_request *request = (const void *)message->body.data;
    if (strncmp(request->build, pins_id(), sizeof(request->build)) != 0)
        return error_set(error, EPROTONOSUPPORT, OTHER_VERSION);
    memcpy(record->name, request->name, sizeof(record->name) - 1);
    memcpy(record->run_directory, request->run_directory, sizeof(record->run_directory) - 1);
    return 0;
}

bool message_read_limit(const struct message *message, struct limit_request *out)
{
    memcpy(out, message->body.data, sizeof(*out));
    return out->kind < LIMIT_COUNT && out->value && out->value < MAX_LIMIT;
}

bool message_read_limits(const struct message *message, struct limit_values *out)
{
    memcpy(out, message->body.data, sizeof(*out));
    for (size_t kind = 0; kind < LIMIT_COUNT; kind++)
        if (out->of[kind] >= MAX_LIMIT)
            return false;
    return true;
}

static bool counts_match_length(const struct packed_plan *packed, size_t body_length)
{
    size_t length = sizeof(*packed);
    for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
        const struct table_shape *shape = &table_shapes[kind];
        if (packed->counts[kind] > shape->limit)
            return false;
        length += packed->counts[kind] * (shape->key_size + shape->value_size);
    }
    return length == body_length;
}

static void *take_array(const char **bytes, size_t count, size_t size)
{
    void *array = memcpy(xcalloc(count, size), *bytes, count * size);
    *bytes += count * size;
    return array;
}

struct compiled_plan *message_take_plan(struct message *message)
{
    const struct packed_plan *packed = (const void *)message->body.data;
    if (!counts_match_length(packed, message->body.length))
        return NULL;
    struct compiled_plan *plan = plan_new();
    plan->head = packed->head;
    const char *bytes = (const char *)(packed + 1);
    for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
        struct table *table = &plan->tables[kind];
        table->count = table->capacity = packed->counts[kind];
        table->keys = take_array(&bytes, table->count, table_shapes[kind].key_size);
        table->values = take_array(&bytes, table->count, table_shapes[kind].value_size);
    }
    for (; plan->anchor_count < message->fd_count; plan->anchor_count++)
        plan->anchor_fds[plan->anchor_count] = take_fd(&message->fds[plan->anchor_count]);
    return plan;
}

struct inherited_files message_take_inherited(struct message *message)
{
    struct inherited_files files = {.count = message->fd_count - 1};
    memcpy(files.rights, message->body.data, sizeof(files.rights));
    for (size_t i = 0; i < files.count; i++)
        files.fds[i] = take_fd(&message->fds[i + 1]);
    return files;
}
