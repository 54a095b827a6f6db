/* Bytes on their way from one socket to another. All zeroes is an empty queue. */
#pragma once

#include <stddef.h>

enum {
    QUEUE_BLOCK_SIZE = 64 * 1024,
};

struct queue {
    char *block;
    size_t start; /* the queued bytes are block[start] to block[end - 1] */
    size_t end;
    size_t capacity;
};

static inline size_t queue_length(const struct queue *queue)
{
    return queue->end - queue->start;
}

static inline char *queue_front(const struct queue *queue)
{
    return queue->block ? queue->block + queue->start : "";
}

/* Returns room for length more bytes. The caller adds the number that it used to queue->end. */
char *queue_reserve(struct queue *queue, size_t length);
void queue_add(struct queue *queue, const void *bytes, size_t length);
void queue_add_text(struct queue *queue, const char *text);
void queue_drop(struct queue *queue, size_t length);
/* Moves all of `from` to the end of `to`. It copies nothing if `to` is empty. */
void queue_move(struct queue *to, struct queue *from);
/* Frees the block if the queue is empty, so that an idle connection holds none. */
void queue_trim(struct queue *queue);
void queue_free(struct queue *queue);
