/* The format is in git's gitformat-index(5). */
#include "workspace/git/index.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/buffer.h"

enum {
    MAX_GITLINKS = 10000,
    MODE_GITLINK = 0160000,
    FLAG_EXTENDED = 0x4000,
    FLAG_NAME_LENGTH = 0xfff,
    HEADER_BYTES = 12,
};

/* Taking more than is left sets is_bad, and gives zeroes from then on. */
struct bytes {
    const uint8_t *at;
    size_t left;
    bool is_bad;
};

struct entries {
    struct bytes rest;
    size_t hash_size;
    uint64_t version;
    uint64_t left;
    /* Of the entry last taken. */
    bool is_gitlink;
    size_t kept; /* bytes of the name before it */
    size_t length;
    char name[PATH_MAX];
};

/* An EWAH bitmap, read one bit at a time. */
struct bitmap {
    struct bytes words;
    uint64_t run_words;
    uint64_t literal_words;
    uint64_t run;
    uint64_t word;
    unsigned position;
};

static struct bytes take(struct bytes *bytes, uint64_t count)
{
    bytes->is_bad |= count > bytes->left;
    if (bytes->is_bad)
        return (struct bytes){.is_bad = true};
    bytes->at += count;
    bytes->left -= count;
    return (struct bytes){.at = bytes->at - count, .left = count};
}

static uint64_t take_number(struct bytes *bytes, size_t size)
{
    struct bytes digits = take(bytes, size);
    uint64_t number = 0;
    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | digits.at[i];
    return number;
}

static bool is_signature(struct bytes bytes, const char *signature)
{
    return bytes.left == 4 && !memcmp(bytes.at, signature, 4);
}

static uint64_t take_varint(struct bytes *bytes)
{
    uint64_t byte = take_number(bytes, 1);
    uint64_t number = byte & 0x7f;
    while (byte & 0x80 && number < PATH_MAX) {
        byte = take_number(bytes, 1);
        number = (number + 1) << 7 | (byte & 0x7f);
    }
    return number;
}

/* False at the end, and at a bad entry. */
static bool take_entry(struct entries *entries)
{
    struct bytes *rest = &entries->rest;
    if (!entries->left || rest->is_bad)
        return false;
    entries->left--;
    size_t before = rest->left;
    take(rest, 24);
    entries->is_gitlink = (take_number(rest, 4) & S_IFMT) == MODE_GITLINK;
    take(rest, 12 + entries->hash_size);
    uint64_t flags = take_number(rest, 2);
    take(rest, flags & FLAG_EXTENDED ? 2 : 0);
    uint64_t dropped = entries->version == 4 ? take_varint(rest) : entries->length;
    size_t added = strnlen((const char *)rest->at, rest->left);
    size_t kept = entries->length - dropped;
    size_t length = kept + added;
    rest->is_bad |= dropped > entries->length || length >= PATH_MAX ||
                    (flags & FLAG_NAME_LENGTH) != MIN(length, FLAG_NAME_LENGTH);
    struct bytes name = take(rest, added + 1);
    take(rest, entries->version == 4 ? 0 : (rest->left - before) % 8);
    if (name.is_bad || rest->is_bad)
        return false;
    memcpy(entries->name + kept, name.at, name.left);
    entries->kept = kept;
    entries->length = length;
    return true;
}

static struct entries entries_of(struct bytes file, size_t hash_size)
{
    struct entries entries = {.hash_size = hash_size};
    entries.rest = take(&file, file.left - hash_size);
    entries.rest.is_bad |= !is_signature(take(&entries.rest, 4), "DIRC");
    entries.version = take_number(&entries.rest, 4);
    entries.left = take_number(&entries.rest, 4);
    entries.rest.is_bad |= entries.version < 2 || entries.version > 4;
    return entries;
}

static struct bitmap take_bitmap(struct bytes *bytes)
{
    take(bytes, 4);
    struct bitmap bitmap = {.words = take(bytes, take_number(bytes, 4) * 8)};
    take(bytes, 4);
    return bitmap;
}

static bool take_bit(struct bitmap *bitmap)
{
    unsigned bit = bitmap->position++ % 64;
    while (!bit && !bitmap->run_words && !bitmap->literal_words && bitmap->words.left) {
        uint64_t marker = take_number(&bitmap->words, 8);
        bitmap->run = marker & 1 ? UINT64_MAX : 0;
        bitmap->run_words = marker >> 1 & UINT32_MAX;
        bitmap->literal_words = marker >> 33;
    }
    if (!bit && bitmap->run_words) {
        bitmap->run_words--;
        bitmap->word = bitmap->run;
    } else if (!bit) {
        bitmap->literal_words--;
        bitmap->word = take_number(&bitmap->words, 8);
    }
    return bitmap->word >> bit & 1;
}

/* Git's threads start at this table's offsets, so it must lead to the same entries. */
static bool offsets_agree(struct bytes table, struct bytes file, size_t hash_size)
{
    struct entries entries = entries_of(file, hash_size);
    take(&table, 4);
    while (table.left && !table.is_bad) {
        if (take_number(&table, 4) != (uint64_t)(entries.rest.at - file.at))
            return false;
        uint64_t count = take_number(&table, 4);
        for (uint64_t i = 0; i < count; i++)
            if (!take_entry(&entries) || (!i && entries.kept))
                return false;
    }
    return !table.is_bad && !entries.left;
}

/* Likewise for where the extensions start, which git looks up from the file's end. */
static bool end_agrees(struct bytes file, struct bytes extensions, size_t hash_size)
{
    const uint8_t *start = file.at;
    take(&file, file.left - 2 * hash_size - 12);
    if (!is_signature(take(&file, 4), "EOIE"))
        return true;
    take(&file, 4);
    return take_number(&file, 4) == (uint64_t)(extensions.at - start);
}

/* Gives the extension of a split index, if there is one. */
static int check_extensions(struct bytes file, struct bytes rest, size_t hash_size,
                            struct bytes *link)
{
    rest.is_bad = rest.is_bad || !end_agrees(file, rest, hash_size);
    bool has_offsets = false;
    while (rest.left && !rest.is_bad) {
        struct bytes signature = take(&rest, 4);
        struct bytes body = take(&rest, take_number(&rest, 4));
        if (is_signature(signature, "link")) {
            rest.is_bad |= link->at != NULL;
            *link = body;
        } else if (is_signature(signature, "IEOT")) {
            rest.is_bad |= has_offsets || !offsets_agree(body, file, hash_size);
            has_offsets = true;
        }
    }
    return rest.is_bad ? -EBADMSG : 0;
}

static int add_gitlink(struct git_index *index, const char *name)
{
    if (index->gitlinks.count >= MAX_GITLINKS)
        return -E2BIG;
    string_list_add(&index->gitlinks, name);
    return 0;
}

/* A copy, since a mapping of a file that someone shortens ends the process. */
static int load(struct git_index *index, int fd, uint8_t **data, struct bytes *file)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size < HEADER_BYTES)
        return -EBADMSG;
    size_t size = (size_t)status.st_size;
    if (size > *index->budget)
        return -EFBIG;
    *index->budget -= size;
    *data = xreallocarray(NULL, size, 1);
    *file = (struct bytes){.at = *data, .left = size};
    return pread(fd, *data, size, 0) == status.st_size ? 0 : -EIO;
}

/* The first of the index's own entries have no name: each replaces one of the shared index. */
static int add_shared(struct git_index *index, struct bytes link, struct entries *own)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/sharedindex.", index->gitdir);
    for (size_t i = 0; i < index->hash_size; i++) {
        uint64_t byte = take_number(&link, 1);
        index->is_split |= byte != 0;
        buffer_printf(&path, "%02x", (unsigned)byte);
    }
    if (!index->is_split)
        return 0;
    AUTO_CLOSE int fd = open(buffer_text(&path), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    AUTO_FREE uint8_t *data = NULL;
    struct bytes file;
    int result = load(index, fd, &data, &file);
    if (result)
        return result;
    struct bitmap deleted = take_bitmap(&link);
    struct bitmap replaced = take_bitmap(&link);
    struct entries shared = entries_of(file, index->hash_size);
    while (!result && take_entry(&shared)) {
        bool is_gitlink =
            take_bit(&replaced) ? take_entry(own) && own->is_gitlink : shared.is_gitlink;
        if (!take_bit(&deleted) && is_gitlink)
            result = add_gitlink(index, shared.name);
    }
    struct bytes unused = {0};
    return result ? result : check_extensions(file, shared.rest, index->hash_size, &unused);
}

int git_index_read(struct git_index *index, int fd)
{
    AUTO_FREE uint8_t *data = NULL;
    struct bytes file;
    int result = load(index, fd, &data, &file);
    if (result)
        return result;
    struct entries entries = entries_of(file, index->hash_size);
    while (!result && take_entry(&entries))
        if (entries.is_gitlink && entries.length)
            result = add_gitlink(index, entries.name);
    struct bytes link = {0};
    if (result || (result = check_extensions(file, entries.rest, index->hash_size, &link)))
        return result;
    entries = entries_of(file, index->hash_size);
    return link.left ? add_shared(index, link, &entries) : 0;
}
