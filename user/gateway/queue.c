#include "gateway/queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    SPARE_BLOCKS = 256,
};

/* Free blocks are kept because every message needs one, and malloc(3) is slow at this size. */
static char *spare_blocks[SPARE_BLOCKS];
static size_t spare_count;

char *queue_reserve(struct queue *queue, size_t length)
{
    if (!queue->block) {
        queue->capacity = QUEUE_BLOCK_SIZE;
        queue->block =
            spare_count ? spare_blocks[--spare_count] : xreallocarray(NULL, QUEUE_BLOCK_SIZE, 1);
    }
    if (queue->end + length > queue->capacity && queue->start) {
        memmove(queue->block, queue_front(queue), queue_length(queue));
        queue->end -= queue->start;
        queue->start = 0;
    }
    if (queue->end + length > queue->capacity) {
        queue->capacity = queue->end + length + QUEUE_BLOCK_SIZE / 2;
        queue->block = xreallocarray(queue->block, queue->capacity, 1);
    }
    return queue->block + queue->end;
}

void queue_add(struct queue *queue, const void *bytes, size_t length)
{
    memcpy(queue_reserve(queue, length), bytes, length);
    queue->end += length;
}

void queue_add_text(struct queue *queue, const char *text)
{
    queue_add(queue, text, strlen(text));
}

void queue_drop(struct queue *queue, size_t length)
{
    queue->start += length;
    if (queue->start == queue->end)
        queue->start = queue->end = 0;
}

void queue_move(struct queue *to, struct queue *from)
{
    if (queue_length(to)) {
        queue_add(to, queue_front(from), queue_length(from));
        queue_free(from);
        return;
    }
    queue_free(to);
    *to = *from;
    *from = (struct queue){0};
}

void queue_trim(struct queue *queue)
{
    if (!queue_length(queue))
        queue_free(queue);
}

void queue_free(struct queue *queue)
{
    if (queue->capacity == QUEUE_BLOCK_SIZE && spare_count < SPARE_BLOCKS)
        spare_blocks[spare_count++] = queue->block;
    else
        free(queue->block);
    *queue = (struct queue){0};
}
