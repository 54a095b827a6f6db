#include "snapshot/directory.h"

#include <errno.h>
#include <string.h>

int directory_open(struct packs *packs, const struct entry *directory, struct directory *out)
{
    out->name = NULL;
    out->next = 0;
    if (!S_ISDIR(directory->mode) || !entry_is_recorded(directory))
        return 0;
    int result = packs_read(packs, &directory->content, &out->bytes);
    if (result < 0)
        return result;
    /* All of it first, so that damage is never taken for a directory with fewer files. */
    for (directory_advance(out); out->name; directory_advance(out))
        if (!*out->name || strchr(out->name, '/') || !strcmp(out->name, "..") || !out->entry.mode)
            return -EBADMSG;
    if (out->next != out->bytes.length)
        return -EBADMSG;
    out->next = 0;
    directory_advance(out);
    return 0;
}

void directory_advance(struct directory *listing)
{
    listing->name = NULL;
    if (listing->next + sizeof(struct entry) >= listing->bytes.length)
        return;
    memcpy(&listing->entry, listing->bytes.data + listing->next, sizeof(struct entry));
    listing->name = listing->bytes.data + listing->next + sizeof(struct entry);
    listing->next += sizeof(struct entry) + strlen(listing->name) + 1;
}

struct entry directory_seek(struct directory *listing, const char *name)
{
    int order = -1;
    while (listing->name && (order = strcmp(listing->name, name)) < 0)
        directory_advance(listing);
    return order == 0 ? listing->entry : (struct entry){0};
}

void directory_free(struct directory *listing)
{
    buffer_free(&listing->bytes);
}

void directory_append(struct buffer *bytes, const char *name, const struct entry *entry)
{
    buffer_add(bytes, entry, sizeof(*entry));
    buffer_add(bytes, name, strlen(name) + 1);
}

bool entries_match(struct packs *packs, const struct entry *one, const struct entry *other)
{
    if (one->mode != other->mode || !entry_has_bytes(one))
        return one->mode == other->mode;
    if (entry_is_recorded(one) && entry_is_recorded(other))
        return packs_match(packs, &one->content, &other->content);
    return one->inode == other->inode && one->ctime_ns == other->ctime_ns &&
           one->content.size == other->content.size;
}
