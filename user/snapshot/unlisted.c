#include "snapshot/unlisted.h"

#include "base/cleanup.h"
#include "snapshot/directory.h"
#include "snapshot/scan.h"

struct search {
    struct packs *packs;
    const struct authors *authors;
    change_list *changes;
};

// NOLINTNEXTLINE(misc-no-recursion): bounded by SCAN_MAX_DEPTH
static int look_in(const struct search *search, const char *path, const struct entry *before,
                   const struct entry *after, int depth)
{
    if (!S_ISDIR(before->mode) || !S_ISDIR(after->mode) || depth > SCAN_MAX_DEPTH)
        return 0;
    /* Any other difference is among the changes already. */
    if (entry_is_unlisted(before) && entry_is_unlisted(after) && before->mode == after->mode)
        *VECTOR_PUSH(search->changes) = (struct change){xstrdup(path), *before, *after, BY_UNKNOWN};
    AUTO(directory_free) struct directory old = {0};
    AUTO(directory_free) struct directory new = {0};
    int result = directory_open(search->packs, before, &old);
    if (result == 0)
        result = directory_open(search->packs, after, &new);
    for (; result == 0 && new.name; directory_advance(&new)) {
        if (!S_ISDIR(new.entry.mode))
            continue;
        AUTO_FREE char *below = xasprintf("%s%s%s", path, *path ? "/" : "", new.name);
        struct entry earlier = directory_seek(&old, new.name);
        if (authors_worked_in(search->authors, below))
            result = look_in(search, below, &earlier, &new.entry, depth + 1);
    }
    return result;
}

static int compare_changes(const void *one, const void *other)
{
    return changes_compare_paths(((const struct change *)one)->path,
                                 ((const struct change *)other)->path);
}

int unlisted_add_changes(struct packs *packs, const struct authors *authors,
                         const struct entry *before, const struct entry *after,
                         change_list *changes)
{
    size_t known = changes->count;
    int result = look_in(&(struct search){packs, authors, changes}, "", before, after, 0);
    if (changes->count > known)
        qsort(changes->items, changes->count, sizeof(struct change), compare_changes);
    return result;
}
