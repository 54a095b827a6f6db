#include "snapshot/changes.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "snapshot/directory.h"
#include "snapshot/scan.h"

enum {
    WRITE_BYTES = 256 << 10
};

struct comparison {
    struct packs *packs;
    struct buffer path;
    change_visitor *visit;
    void *context;
    int depth;
};

static int compare(struct comparison *comparison, const struct entry *before,
                   const struct entry *after);

static int compare_listings(struct comparison *comparison, struct directory *before,
                            struct directory *after)
{
    static const struct entry absent;
    struct buffer *path = &comparison->path;
    size_t length = path->length;
    int result = 0;
    while (result == 0 && (before->name || after->name)) {
        int order = !before->name ? 1 : !after->name ? -1 : strcmp(before->name, after->name);
        buffer_add_text(path, length ? "/" : "");
        buffer_add_text(path, order <= 0 ? before->name : after->name);
        result = compare(comparison, order <= 0 ? &before->entry : &absent,
                         order >= 0 ? &after->entry : &absent);
        buffer_truncate(path, length);
        if (order <= 0)
            directory_advance(before);
        if (order >= 0)
            directory_advance(after);
    }
    return result;
}

static int compare(struct comparison *comparison, const struct entry *before,
                   const struct entry *after)
{
    if (!entries_match(comparison->packs, before, after) ||
        entry_is_unlisted(before) != entry_is_unlisted(after))
        comparison->visit(comparison->context, buffer_text(&comparison->path), before, after);
    if ((!S_ISDIR(before->mode) && !S_ISDIR(after->mode)) || entry_is_unlisted(before) ||
        entry_is_unlisted(after) ||
        (S_ISDIR(before->mode) == S_ISDIR(after->mode) &&
         extent_is_same(&before->content, &after->content)))
        return 0;
    AUTO(directory_free) struct directory old = {0};
    AUTO(directory_free) struct directory new = {0};
    int result = directory_open(comparison->packs, before, &old);
    if (result < 0 || (result = directory_open(comparison->packs, after, &new)) < 0)
        return result;
    result =
        comparison->depth++ > SCAN_MAX_DEPTH ? -EBADMSG : compare_listings(comparison, &old, &new);
    comparison->depth--;
    return result;
}

int changes_visit(struct packs *packs, const struct entry *before, const struct entry *after,
                  change_visitor *visit, void *context)
{
    struct comparison comparison = {.packs = packs, .visit = visit, .context = context};
    int result = compare(&comparison, before, after);
    buffer_free(&comparison.path);
    return result;
}

static void add_change(void *context, const char *path, const struct entry *before,
                       const struct entry *after)
{
    change_list *changes = context;
    *VECTOR_PUSH(changes) = (struct change){xstrdup(path), *before, *after, BY_UNKNOWN};
}

int changes_find(struct packs *packs, const struct entry *before, const struct entry *after,
                 change_list *out)
{
    return changes_visit(packs, before, after, add_change, out);
}

void changes_free(change_list *changes)
{
    VECTOR_FOR_EACH (change, changes)
        free(change->path);
    free(changes->items);
    *changes = (change_list){0};
}

static int rank_of(char character)
{
    return character == '/' ? 1 : character ? (unsigned char)character + 1 : 0;
}

int changes_compare_paths(const char *one, const char *other)
{
    for (; *one && *one == *other; one++)
        other++;
    return rank_of(*one) - rank_of(*other);
}

static int compare_with_change(const void *path, const void *change)
{
    return changes_compare_paths(path, ((const struct change *)change)->path);
}

struct change *changes_lookup(const change_list *changes, const char *path)
{
    if (!changes->count)
        return NULL;
    return bsearch(path, changes->items, changes->count, sizeof(struct change),
                   compare_with_change);
}

bool change_is_implied(const struct change *change)
{
    const struct entry *only = change->before.mode ? &change->before : &change->after;
    return !(change->before.mode && change->after.mode) && S_ISDIR(only->mode) &&
           only->content.size;
}

const char *change_name(const struct change *change)
{
    if (change->before.mode && change->after.mode)
        return "modified";
    return change->before.mode ? "removed" : "added";
}

const char *author_name(enum author by)
{
    static const char *const names[] = {
        [BY_TASK] = "task", [BY_OUTSIDE] = "outside", [BY_BOTH] = "both", [BY_UNKNOWN] = "unknown"};
    return names[by];
}

int changes_write(const change_list *changes, int fd)
{
    AUTO_BUFFER struct buffer bytes = {0};
    VECTOR_FOR_EACH (change, changes) {
        buffer_add_char(&bytes, (char)change->by);
        buffer_add(&bytes, &change->before, sizeof(change->before));
        directory_append(&bytes, change->path, &change->after);
        if (bytes.length < WRITE_BYTES)
            continue;
        int result = file_write_all(fd, bytes.data, bytes.length);
        if (result < 0)
            return result;
        bytes.length = 0;
    }
    return file_write_all(fd, bytes.data, bytes.length);
}

static bool stays_inside(const char *path)
{
    AUTO_FREE char *framed = xasprintf("/%s/", path);
    return !*path || (!strstr(framed, "/../") && !strstr(framed, "/./") && !strstr(framed, "//"));
}

int changes_read(const struct buffer *bytes, change_list *out)
{
    const size_t fixed = 1 + 2 * sizeof(struct entry);
    size_t at = 0;
    while (at + fixed < bytes->length) {
        const char *record = bytes->data + at;
        if ((unsigned char)*record > BY_UNKNOWN || !stays_inside(record + fixed) ||
            (out->count &&
             changes_compare_paths(out->items[out->count - 1].path, record + fixed) >= 0))
            return -EBADMSG;
        struct change *change = VECTOR_PUSH(out);
        change->by = (enum author)(*record);
        memcpy(&change->before, record + 1, sizeof(struct entry));
        memcpy(&change->after, record + 1 + sizeof(struct entry), sizeof(struct entry));
        change->path = xstrdup(record + fixed);
        at += fixed + strlen(change->path) + 1;
    }
    return at == bytes->length ? 0 : -EBADMSG;
}
