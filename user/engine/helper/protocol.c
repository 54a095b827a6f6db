/* Writing requests. helper/protocol.c reads them. */
#include "engine/helper/protocol.h"

int message_send_struct(int socket, enum helper_message type, const void *body, size_t size,
                        const int *fds, size_t fd_count)
{
    return message_send(socket, (uint16_t)type, &(struct buffer){(char *)body, size, size}, fds,
                        fd_count);
}

int message_send_plan(int socket, const struct compiled_plan *plan)
{
    struct packed_plan packed = {.head = plan->head};
    for (size_t kind = 0; kind < TABLE_COUNT; kind++)
        packed.counts[kind] = (uint32_t)plan->tables[kind].count;

    AUTO_BUFFER struct buffer body = {0};
    buffer_add(&body, &packed, sizeof(packed));
    for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
        const struct table *table = &plan->tables[kind];
        buffer_add(&body, table->keys, table->count * table_shapes[kind].key_size);
        buffer_add(&body, table->values, table->count * table_shapes[kind].value_size);
    }
    return message_send(socket, HELPER_INSTALL, &body, plan->anchor_fds, plan->anchor_count);
}
