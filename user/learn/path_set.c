#include "learn/path_set.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"

enum {
    MAX_ENTRIES = 4096,
    MAX_KEPT = MAX_ENTRIES / 2,
};

/* A slash sorts first, so that a directory is followed directly by all that lies in it. */
static int compare_entries(const void *left, const void *right)
{
    const unsigned char *a = (const unsigned char *)((const struct path_entry *)left)->path;
    const unsigned char *b = (const unsigned char *)((const struct path_entry *)right)->path;
    for (; *a && *a == *b; a++)
        b++;
    return (*a == '/' ? 1 : *a * 2) - (*b == '/' ? 1 : *b * 2);
}

static void sort_and_merge(struct path_set *set)
{
    struct path_entry *entries = set->entries.items;
    qsort(entries, set->entries.count, sizeof(*entries), compare_entries);
    size_t kept = 1;
    for (size_t i = 1; i < set->entries.count; i++) {
        struct path_entry *last = &entries[kept - 1];
        const char *below = path_below(last->path, entries[i].path);
        if (!below) {
            entries[kept++] = entries[i];
            continue;
        }
        /* A directory that the command filled is granted itself, so its parent is not needed. */
        last->is_folded |= *below || entries[i].is_folded;
        last->needs_parent = !last->is_folded && (last->needs_parent || entries[i].needs_parent);
        free(entries[i].path);
    }
    set->entries.count = kept;
}

/*
 * Replaces the directory's entries, which are the last ones before `end`, with the directory itself
 * if the rule says so. Returns the new `end`.
 */
static size_t fold_directory(struct path_entry *entries, size_t end, const char *directory,
                             size_t *first, struct fold_rule rule)
{
    while (*first && path_covers(directory, entries[*first - 1].path))
        --*first;
    bool is_due = end - *first >= rule.threshold;
    for (size_t i = *first; i < end && !is_due; i++)
        is_due = entries[i].needs_parent && !strchr(path_below(directory, entries[i].path), '/');
    if (!is_due || !rule.may_fold(rule.context, directory))
        return end;
    for (size_t i = *first; i < end; i++)
        free(entries[i].path);
    entries[*first] = (struct path_entry){.path = xstrdup(directory), .is_folded = true};
    return *first + 1;
}

void path_set_fold(struct path_set *set, struct fold_rule rule)
{
    if (!set->entries.count)
        return;
    sort_and_merge(set);
    struct path_entry *entries = set->entries.items;
    size_t kept = 0;
    for (size_t i = 0; i < set->entries.count; i++) {
        const char *next = i + 1 < set->entries.count ? entries[i + 1].path : "";
        AUTO_FREE char *directory = xstrdup(entries[i].path);
        size_t first = kept;
        entries[kept++] = entries[i];
        /* Each directory that the next entry is not in is complete, the deepest first. */
        for (char *slash; (slash = strrchr(directory, '/')) && slash != directory;) {
            *slash = '\0';
            if (path_covers(directory, next))
                break;
            kept = fold_directory(entries, kept, directory, &first, rule);
        }
    }
    set->entries.count = kept;
}

static void make_room(struct path_set *set, struct fold_rule rule)
{
    size_t usual = rule.threshold;
    for (rule.threshold = usual * 64; rule.threshold >= usual; rule.threshold /= 4) {
        path_set_fold(set, rule);
        if (set->entries.count <= MAX_KEPT)
            return;
    }
    for (; set->entries.count > MAX_KEPT; set->refused++)
        free(set->entries.items[--set->entries.count].path);
}

void path_set_add(struct path_set *set, const char *path, bool needs_parent, struct fold_rule rule)
{
    if (set->entries.count == MAX_ENTRIES)
        make_room(set, rule);
    *VECTOR_PUSH(&set->entries) =
        (struct path_entry){.path = xstrdup(path), .needs_parent = needs_parent};
}

static bool path_set_covers(const struct path_set *set, const char *path)
{
    VECTOR_FOR_EACH (entry, &set->entries)
        if (path_covers(entry->path, path))
            return true;
    return false;
}

void path_set_subtract(struct path_set *set, const struct path_set *other)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (entry, &set->entries) {
        if (path_set_covers(other, entry->path))
            free(entry->path);
        else
            set->entries.items[kept++] = *entry;
    }
    set->entries.count = kept;
}

void path_set_free(struct path_set *set)
{
    VECTOR_FOR_EACH (entry, &set->entries)
        free(entry->path);
    free(set->entries.items);
    *set = (struct path_set){0};
}
