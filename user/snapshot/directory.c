#include "snapshot/directory.h"

#include <errno.h>
#include <string.h>

static const char *name_of(const char *record)
{
    return record + sizeof(struct entry);
}

static bool is_name(const char *name)
{
    return *name && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

/* All of it first, so that damage is never taken for a directory with fewer files. */
static int find_records(struct directory *listing)
{
    const char *previous = "";
    size_t at = 0;
    while (at + sizeof(struct entry) < listing->bytes.length) {
        const char *record = listing->bytes.data + at;
        struct entry entry;
        memcpy(&entry, record, sizeof(entry));
        if (!entry.mode || !is_name(name_of(record)) || strcmp(previous, name_of(record)) >= 0)
            return -EBADMSG;
        *VECTOR_PUSH(&listing->records) = record;
        previous = name_of(record);
        at += sizeof(entry) + strlen(previous) + 1;
    }
    return at == listing->bytes.length ? 0 : -EBADMSG;
}

int directory_open(struct packs *packs, const struct entry *directory, struct directory *out)
{
    out->records.count = out->next = 0;
    int result = 0;
    if (S_ISDIR(directory->mode) && entry_is_recorded(directory) &&
        ((result = packs_read(packs, &directory->content, &out->bytes)) < 0 ||
         (result = find_records(out)) < 0))
        out->records.count = 0;
    directory_advance(out);
    return result;
}

void directory_advance(struct directory *listing)
{
    listing->name = NULL;
    if (listing->next == listing->records.count)
        return;
    const char *record = listing->records.items[listing->next++];
    memcpy(&listing->entry, record, sizeof(struct entry));
    listing->name = name_of(record);
}

struct entry directory_seek(struct directory *listing, const char *name)
{
    int order = -1;
    while (listing->name && (order = strcmp(listing->name, name)) < 0)
        directory_advance(listing);
    return order == 0 ? listing->entry : (struct entry){0};
}

static int compare_with_record(const void *name, const void *record)
{
    return strcmp(name, name_of(*(const char *const *)record));
}

struct entry directory_find(const struct directory *listing, const char *name)
{
    struct entry entry = {0};
    const char *const *record = listing->records.count
                                    ? bsearch(name, listing->records.items, listing->records.count,
                                              sizeof(char *), compare_with_record)
                                    : NULL;
    if (record)
        memcpy(&entry, *record, sizeof(entry));
    return entry;
}

void directory_free(struct directory *listing)
{
    buffer_free(&listing->bytes);
    free(listing->records.items);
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
