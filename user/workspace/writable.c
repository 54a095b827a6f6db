#include "workspace/writable.h"

#include <string.h>

#include "base/path.h"
#include "policy/pattern.h"

void writable_add(struct policy_builder *builder, const char *path, const char *name,
                  bool any_depth)
{
    *VECTOR_PUSH(&builder->writable) =
        (struct path_pattern){xstrdup(path), xstrdup_or_null(name), any_depth};
    builder->is_writable_sorted = false;
}

/* At one path the patterns with a name come first, since they cover less. */
static int compare_patterns(const void *left, const void *right)
{
    const struct path_pattern *a = left;
    const struct path_pattern *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : (b->name != NULL) - (a->name != NULL);
}

static size_t first_at_or_after(const struct policy_builder *builder, const char *path)
{
    size_t low = 0;
    for (size_t high = builder->writable.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(builder->writable.items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct path_pattern *writable_find(struct policy_builder *builder, const char *path)
{
    struct path_pattern *patterns = builder->writable.items;
    if (!builder->is_writable_sorted && patterns)
        qsort(patterns, builder->writable.count, sizeof(*patterns), compare_patterns);
    builder->is_writable_sorted = true;

    AUTO_FREE char *top = xstrdup(path);
    while (patterns) {
        for (size_t i = first_at_or_after(builder, top);
             i < builder->writable.count && !strcmp(patterns[i].path, top); i++)
            if (pattern_covers(&patterns[i], path))
                return &patterns[i];
        char *slash = strrchr(top, '/');
        if (!slash || !top[1])
            break;
        slash[slash == top] = '\0';
    }
    return NULL;
}

bool writable_reaches(struct policy_builder *builder, const struct resolved *resolved)
{
    VECTOR_FOR_EACH (link, &resolved->links)
        if (writable_find(builder, *link))
            return true;
    return writable_find(builder, resolved->path);
}

/* The writable or temporary directory that holds the link but not its target, or NULL. */
static const char *find_escaped_tree(struct policy_builder *builder, const char *link,
                                     const char *target)
{
    const struct path_pattern *tree = writable_find(builder, link);
    if (tree && !pattern_covers(tree, target))
        return tree->path;
    VECTOR_FOR_EACH (temp, &builder->temp_directories)
        if (path_covers(*temp, link) && !path_covers(*temp, target))
            return *temp;
    return NULL;
}

int writable_check_links(struct policy_builder *builder, const struct resolved *resolved,
                         struct error *error)
{
    if (resolved->is_loop)
        return error_set(error, ELOOP, "the symlink %s is part of a loop; mend or remove it",
                         resolved->path);
    VECTOR_FOR_EACH (link, &resolved->links) {
        const char *tree = find_escaped_tree(builder, *link, resolved->path);
        if (tree)
            return error_set(error, EACCES,
                             "the symlink %s leads out of %s, where an earlier run may have left "
                             "it; if you mean its target, write %s",
                             *link, tree, resolved->path);
    }
    return 0;
}

bool writable_trusts_links(struct policy_builder *builder, const struct resolved *resolved)
{
    struct error ignored;
    return !writable_check_links(builder, resolved, &ignored);
}

void writable_anchor(struct policy_builder *builder, const char *root)
{
    AUTO_FREE char *parent = path_parent(root);
    if (writable_find(builder, parent))
        return;
    AUTO_FREE char *anchor = path_join(root, POLICY_ANCHOR_NAME);
    builder_add_base(builder, FILE_FIXED, anchor, NULL)->is_absolute = true;
}
