/* What requests hold. Any user may send them to the daemon. */
#include <string.h>

#include "engine/helper/protocol.h"
#include "engine/privileged/cgroup.h"
#include "engine/privileged/pins.h"

int message_send_struct(int socket, enum helper_message type, const void *body, size_t size)
{
    return message_send(socket, (uint16_t)type, &(struct buffer){(char *)body, size, size}, NULL,
                        0);
}

int message_read_open(const struct message *message, struct slot_record *record,
                      enum engine_kind *kind, struct error *error)
{
    const struct open_request *request = (const void *)message->body.data;
    if (message->body.length != sizeof(*request) || request->kind > KIND_LANDLOCK ||
        strncmp(request->build, pins_id(KIND_BPF), sizeof(request->build)) != 0)
        return error_set(error, EPROTONOSUPPORT, OTHER_VERSION);
    memcpy(record->name, request->name, sizeof(record->name) - 1);
    memcpy(record->run_directory, request->run_directory, sizeof(record->run_directory) - 1);
    *kind = request->kind;
    return 0;
}

bool message_read_limit(const struct message *message, struct limit_request *out)
{
    if (message->body.length != sizeof(*out))
        return false;
    memcpy(out, message->body.data, sizeof(*out));
    return out->kind < LIMIT_COUNT && out->value && out->value < 1ULL << 46;
}

/* The tables' keys and values follow it. The anchors' descriptors come first, then the inherited.
 */
struct packed_plan {
    struct plan head;
    uint32_t counts[TABLE_COUNT];
    uint32_t anchor_count;
    uint32_t inherited_count;
};

int message_send_plan(int socket, const struct compiled_plan *plan)
{
    struct packed_plan packed = {.head = plan->head,
                                 .anchor_count = (uint32_t)plan->anchor_count,
                                 .inherited_count = (uint32_t)plan->inherited_count};
    int fds[MESSAGE_MAX_FDS];
    size_t fd_count = plan->anchor_count;
    memcpy(fds, plan->anchor_fds, fd_count * sizeof(int));
    for (size_t i = 0; i < plan->inherited_count; i++)
        fds[fd_count++] = plan->inherited_fds[i];
    for (size_t kind = 0; kind < TABLE_COUNT; kind++)
        packed.counts[kind] = (uint32_t)plan->tables[kind].count;

    AUTO_BUFFER struct buffer body = {0};
    buffer_add(&body, &packed, sizeof(packed));
    for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
        const struct table *table = &plan->tables[kind];
        buffer_add(&body, table->keys, table->count * table_shapes[kind].key_size);
        buffer_add(&body, table->values, table->count * table_shapes[kind].value_size);
    }
    return message_send(socket, MESSAGE_INSTALL, &body, fds, fd_count);
}

static bool is_well_formed(const struct packed_plan *packed, const struct message *message)
{
    size_t length = sizeof(*packed);
    size_t fd_count = (size_t)packed->anchor_count + packed->inherited_count;
    for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
        const struct table_shape *shape = &table_shapes[kind];
        if (packed->counts[kind] > shape->limit)
            return false;
        length += packed->counts[kind] * (shape->key_size + shape->value_size);
    }
    return length == message->body.length && fd_count == message->fd_count &&
           packed->anchor_count <= MAX_ANCHORS && packed->inherited_count <= MAX_INHERITED;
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
    if (message->body.length < sizeof(*packed) || !is_well_formed(packed, message))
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
    int *fd = message->fds;
    for (; plan->anchor_count < packed->anchor_count; plan->anchor_count++)
        plan->anchor_fds[plan->anchor_count] = take_fd(fd++);
    for (; plan->inherited_count < packed->inherited_count; plan->inherited_count++)
        plan->inherited_fds[plan->inherited_count] = take_fd(fd++);
    return plan;
}
