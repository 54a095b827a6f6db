/* The format is in git's gitformat-index(5). Anything malformed sets a cursor's `overrun`. */
#include "workspace/git/index.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/cursor.h"

enum {
    MAX_GITLINKS = 10000,
    MODE_GITLINK = 0160000,
    FLAG_EXTENDED = 0x4000,
    FLAG_NAME_LENGTH = 0xfff,
    HEADER_BYTES = 12,
};

struct entries {
    struct cursor rest;
    size_t hash_size;
    uint64_t version;
    uint64_t left;
    /* Of the entry last taken. */
    bool is_gitlink;
    size_t kept; /* bytes that its name shares with the previous one, in version 4 */
    size_t length;
    char name[PATH_MAX];
};

/* An EWAH bitmap, read one bit at a time. */
struct bitmap {
    struct cursor words;
    uint64_t run_words;
    uint64_t literal_words;
    uint64_t run;
    uint64_t word;
    unsigned position;
};

static uint64_t take_word(struct cursor *cursor)
{
    uint64_t high = cursor_number(cursor, 4);
    return high << 32 | cursor_number(cursor, 4);
}

static bool is_signature(struct cursor bytes, const char *signature)
{
    return bytes.left == 4 && !memcmp(bytes.at, signature, 4);
}

static uint64_t take_varint(struct cursor *bytes)
{
    uint64_t byte = cursor_number(bytes, 1);
    uint64_t number = byte & 0x7f;
    while (byte & 0x80 && number < PATH_MAX) {
        byte = cursor_number(bytes, 1);
        number = (number + 1) << 7 | (byte & 0x7f);
    }
    return number;
}

/* False at the end, and at a bad entry. */
static bool take_entry(struct entries *entries)
{
    struct cursor *rest = &entries->rest;
    if (!entries->left || rest->overrun)
        return false;
    entries->left--;
    size_t before = rest->left;
    cursor_take(rest, 24);
    entries->is_gitlink = (cursor_number(rest, 4) & S_IFMT) == MODE_GITLINK;
    cursor_take(rest, 12 + entries->hash_size);
    uint64_t flags = cursor_number(rest, 2);
    cursor_take(rest, flags & FLAG_EXTENDED ? 2 : 0);
    uint64_t dropped = entries->version == 4 ? take_varint(rest) : entries->length;
    size_t added = strnlen((const char *)rest->at, rest->left);
    size_t kept = entries->length - dropped;
    size_t length = kept + added;
    rest->overrun |= dropped > entries->length || length >= PATH_MAX ||
                     (flags & FLAG_NAME_LENGTH) != MIN(length, FLAG_NAME_LENGTH);
    struct cursor name = cursor_take(rest, added + 1);
    cursor_take(rest, entries->version == 4 ? 0 : (rest->left - before) % 8);
    if (name.overrun || rest->overrun)
        return false;
    memcpy(entries->name + kept, name.at, name.left);
    entries->kept = kept;
    entries->length = length;
    return true;
}

static struct entries entries_of(struct cursor file, size_t hash_size)
{
    struct entries entries = {.hash_size = hash_size};
    entries.rest = cursor_take(&file, file.left - hash_size);
    entries.rest.overrun |= !is_signature(cursor_take(&entries.rest, 4), "DIRC");
    entries.version = cursor_number(&entries.rest, 4);
    entries.left = cursor_number(&entries.rest, 4);
    entries.rest.overrun |= entries.version < 2 || entries.version > 4;
    return entries;
}

static struct bitmap take_bitmap(struct cursor *bytes)
{
    cursor_take(bytes, 4);
    struct bitmap bitmap = {.words = cursor_take(bytes, (size_t)cursor_number(bytes, 4) * 8)};
    cursor_take(bytes, 4);
    return bitmap;
}

static bool take_bit(struct bitmap *bitmap)
{
    unsigned bit = bitmap->position++ % 64;
    while (!bit && !bitmap->run_words && !bitmap->literal_words && bitmap->words.left) {
        uint64_t marker = take_word(&bitmap->words);
        bitmap->run = marker & 1 ? UINT64_MAX : 0;
        bitmap->run_words = marker >> 1 & UINT32_MAX;
        bitmap->literal_words = marker >> 33;
    }
    if (!bit && bitmap->run_words) {
        bitmap->run_words--;
        bitmap->word = bitmap->run;
    } else if (!bit) {
        bitmap->literal_words--;
        bitmap->word = take_word(&bitmap->words);
    }
    return bitmap->word >> bit & 1;
}

/* Git's threads read entries from the offsets in IEOT, so those must match a sequential read. */
static bool offsets_agree(struct cursor table, struct cursor file, size_t hash_size)
{
    struct entries entries = entries_of(file, hash_size);
    cursor_take(&table, 4);
    while (table.left && !table.overrun) {
        if (cursor_number(&table, 4) != (uint64_t)(entries.rest.at - file.at))
            return false;
        uint64_t count = cursor_number(&table, 4);
        for (uint64_t i = 0; i < count; i++)
            if (!take_entry(&entries) || (!i && entries.kept))
                return false;
    }
    return !table.overrun && !entries.left;
}

/* Git finds the extensions through EOIE at the file's end, so that offset must match too. */
static bool end_agrees(struct cursor file, struct cursor extensions, size_t hash_size)
{
    const uint8_t *start = file.at;
    cursor_take(&file, file.left - 2 * hash_size - 12);
    if (!is_signature(cursor_take(&file, 4), "EOIE"))
        return true;
    cursor_take(&file, 4);
    return cursor_number(&file, 4) == (uint64_t)(extensions.at - start);
}

/* Sets `link` to the "link" extension of a split index, if there is one. */
static int check_extensions(struct cursor file, struct cursor rest, size_t hash_size,
                            struct cursor *link)
{
    rest.overrun = rest.overrun || !end_agrees(file, rest, hash_size);
    bool has_offsets = false;
    while (rest.left && !rest.overrun) {
        struct cursor signature = cursor_take(&rest, 4);
        struct cursor body = cursor_take(&rest, cursor_number(&rest, 4));
        if (is_signature(signature, "link")) {
            rest.overrun |= link->at != NULL;
            *link = body;
        } else if (is_signature(signature, "IEOT")) {
            rest.overrun |= has_offsets || !offsets_agree(body, file, hash_size);
            has_offsets = true;
        }
    }
    return rest.overrun ? -EBADMSG : 0;
}

static int add_gitlink(struct git_index *index, const char *name)
{
    if (index->gitlinks.count >= MAX_GITLINKS)
        return -E2BIG;
    string_list_add(&index->gitlinks, name);
    return 0;
}

/* Uses pread(2), because a mapping would raise SIGBUS if a task truncated the file. */
static int load(struct git_index *index, int fd, uint8_t **data, struct cursor *file)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size < HEADER_BYTES)
        return -EBADMSG;
    size_t size = (size_t)status.st_size;
    if (size > *index->budget)
        return -EFBIG;
    *index->budget -= size;
    *data = xreallocarray(NULL, size, 1);
    *file = (struct cursor){.at = *data, .left = size};
    return pread(fd, *data, size, 0) == status.st_size ? 0 : -EIO;
}

/* The first of the index's own entries have no name: each replaces one of the shared index. */
static int add_shared(struct git_index *index, struct cursor link, struct entries *own)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/sharedindex.", index->gitdir);
    for (size_t i = 0; i < index->hash_size; i++) {
        uint64_t byte = cursor_number(&link, 1);
        index->is_split |= byte != 0;
        buffer_printf(&path, "%02x", (unsigned)byte);
    }
    if (!index->is_split)
        return 0;
    AUTO_CLOSE int fd = open(buffer_text(&path), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    AUTO_FREE uint8_t *data = NULL;
    struct cursor file;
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
    struct cursor unused = {0};
    return result ? result : check_extensions(file, shared.rest, index->hash_size, &unused);
}

int git_index_read(struct git_index *index, int fd)
{
    AUTO_FREE uint8_t *data = NULL;
    struct cursor file;
    int result = load(index, fd, &data, &file);
    if (result)
        return result;
    struct entries entries = entries_of(file, index->hash_size);
    while (!result && take_entry(&entries))
        if (entries.is_gitlink && entries.length)
            result = add_gitlink(index, entries.name);
    struct cursor link = {0};
    if (result || (result = check_extensions(file, entries.rest, index->hash_size, &link)))
        return result;
    entries = entries_of(file, index->hash_size);
    return link.left ? add_shared(index, link, &entries) : 0;
}
