#include "log/fold.h"

#include "log/hash.h"

enum {
    MAX_ENTRIES = 512,
    SLOT_COUNT = 4 * MAX_ENTRIES,
    MAX_TEXT_BYTES = 96 * 1024,
};

bool fold_repeats(struct fold *fold, const struct buffer *text, struct timespec time)
{
    if (!fold->slots)
        fold->slots = xcalloc(SLOT_COUNT, sizeof(*fold->slots));
    uint64_t hash = hash_bytes(0, text->data, text->length);
    size_t slot = hash % SLOT_COUNT;
    for (; fold->slots[slot]; slot = (slot + 1) % SLOT_COUNT) {
        struct fold_entry *entry = &fold->entries.items[fold->slots[slot] - 1];
        if (entry->hash == hash && entry->length == text->length &&
            !memcmp(fold->texts.data + entry->offset, text->data, text->length)) {
            entry->repeats++;
            entry->last = time;
            return true;
        }
    }
    *VECTOR_PUSH(&fold->entries) = (struct fold_entry){
        .hash = hash,
        .offset = (uint32_t)fold->texts.length,
        .length = (uint32_t)text->length,
    };
    fold->slots[slot] = (uint16_t)fold->entries.count;
    buffer_add(&fold->texts, text->data, text->length);
    return false;
}

bool fold_is_full(const struct fold *fold)
{
    return fold->entries.count >= MAX_ENTRIES || fold->texts.length >= MAX_TEXT_BYTES;
}

void fold_clear(struct fold *fold)
{
    if (fold->entries.count)
        memset(fold->slots, 0, SLOT_COUNT * sizeof(*fold->slots));
    fold->entries.count = 0;
    fold->texts.length = 0;
}

void fold_free(struct fold *fold)
{
    free(fold->entries.items);
    free(fold->slots);
    buffer_free(&fold->texts);
    *fold = (struct fold){0};
}
