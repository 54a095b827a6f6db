#include "engine/landlock/layout.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/tree.h"
#include "policy/pattern.h"

#define GRANT_EFFECTS                                                                              \
    (FILE_READ | FILE_WRITE | FILE_READ_PUBLIC | FILE_DEVICE_READ | FILE_DEVICE_WRITE)

static int rank_of(char character)
{
    return character == '/' ? 1 : character ? (unsigned char)character + 1 : 0;
}

int layout_compare_paths(const char *left, const char *right)
{
    while (*left && *left == *right) {
        left++;
        right++;
    }
    return rank_of(*left) - rank_of(*right);
}

static int compare_grants(const void *left, const void *right)
{
    return layout_compare_paths(((const struct grant *)left)->path,
                                ((const struct grant *)right)->path);
}

/* The first grant that does not sort before the path. */
static size_t find_grant(const struct layout *layout, const char *path)
{
    size_t low = 0;
    for (size_t high = layout->grants.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (layout_compare_paths(layout->grants.items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t effects_at(const struct layout *layout, const char *path)
{
    size_t at = find_grant(layout, path);
    return at < layout->grants.count && !strcmp(layout->grants.items[at].path, path)
               ? layout->grants.items[at].effects
               : 0;
}

uint32_t layout_effects_over(const struct layout *layout, const char *path)
{
    AUTO_FREE char *above = xstrdup(path);
    uint32_t effects = effects_at(layout, "/");
    for (char *slash; (slash = strrchr(above, '/')); *slash = '\0')
        effects |= effects_at(layout, above);
    return effects;
}

uint32_t layout_effects_under(const struct layout *layout, const char *path)
{
    uint32_t effects = 0;
    for (size_t at = find_grant(layout, path);
         at < layout->grants.count && path_covers(path, layout->grants.items[at].path); at++)
        effects |= layout->grants.items[at].effects;
    return effects;
}

bool layout_is_absent(const char *path)
{
    struct stat status;
    return lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

void layout_add_unenforceable(struct layout *layout, const struct file_rule *rule, const char *why)
{
    if (rule->origin.is_base)
        return;
    AUTO_FREE char *pattern = pattern_format(&rule->pattern);
    *VECTOR_PUSH(&layout->unenforceable) =
        xasprintf("%s (%s): %s", rule->origin.text, pattern, why);
}

void layout_find_matches(const struct path_pattern *pattern, string_list *out)
{
    AUTO(string_list_free) string_list pending = {0};
    string_list_add(&pending, pattern->path);
    while (pending.count) {
        AUTO_FREE char *path = pending.items[--pending.count];
        AUTO_CLOSE int fd = tree_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
        AUTO_CLOSEDIR DIR *directory = fd < 0 ? NULL : fdopendir(take_fd(&fd));
        for (const struct dirent *entry; directory && (entry = readdir(directory));) {
            const char *name = entry->d_name;
            if (!strcmp(name, ".") || !strcmp(name, ".."))
                continue;
            if (glob_matches(pattern->name, name, strlen(name)))
                *VECTOR_PUSH(out) = path_join(path, name);
            else if (pattern->any_depth && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
                *VECTOR_PUSH(&pending) = path_join(path, name);
        }
    }
}

static void add_grant(struct layout *layout, const char *path, uint32_t effects)
{
    *VECTOR_PUSH(&layout->grants) = (struct grant){xstrdup(path), effects & GRANT_EFFECTS};
}

static void add_matching_grants(struct layout *layout, const struct path_pattern *pattern,
                                uint32_t effects)
{
    AUTO(string_list_free) string_list matches = {0};
    if (layout->user)
        layout_find_matches(pattern, &matches);
    VECTOR_FOR_EACH (match, &matches)
        add_grant(layout, *match, effects);
}

static void sort_grants(struct layout *layout)
{
    struct grant *grants = layout->grants.items;
    if (!grants)
        return;
    qsort(grants, layout->grants.count, sizeof(*grants), compare_grants);
    size_t kept = 1;
    for (size_t i = 1; i < layout->grants.count; i++) {
        if (strcmp(grants[kept - 1].path, grants[i].path) != 0) {
            grants[kept++] = grants[i];
            continue;
        }
        grants[kept - 1].effects |= grants[i].effects;
        free(grants[i].path);
    }
    layout->grants.count = kept;
}

static void add_literal_grants(struct layout *layout)
{
    VECTOR_FOR_EACH (rule, &layout->policy->files)
        if ((rule->effects & GRANT_EFFECTS) && !rule->pattern.name)
            add_grant(layout, rule->pattern.path, rule->effects);
    sort_grants(layout);
}

/* Decides first and adds afterwards, since a look-up needs the grants in order. */
static void add_pattern_grants(struct layout *layout)
{
    VECTOR(const struct file_rule *) needed = {0};
    VECTOR_FOR_EACH (rule, &layout->policy->files)
        if (rule->pattern.name && (rule->effects & GRANT_EFFECTS) &&
            (rule->effects & GRANT_EFFECTS & ~layout_effects_over(layout, rule->pattern.path)))
            *VECTOR_PUSH(&needed) = rule;
    VECTOR_FOR_EACH (rule, &needed) {
        layout_add_unenforceable(layout, *rule, "a pattern grants only what matches at the start");
        add_matching_grants(layout, &(*rule)->pattern, (*rule)->effects);
    }
    free(needed.items);
    sort_grants(layout);
}

static void add_private_directories(struct layout *layout)
{
    VECTOR_FOR_EACH (rule, &layout->policy->files) {
        char *path = rule->pattern.path;
        /* These two are file systems of their own kinds, and always made anew. */
        if (!(rule->effects & FILE_SHARED) || !strcmp(path, "/dev/pts") ||
            !strcmp(path, "/dev/mqueue"))
            continue;
        uint32_t granted = layout_effects_over(layout, path);
        if (granted & FILE_WRITE)
            continue;
        string_list_add(&layout->private_directories, path);
        if (granted & FILE_READ) {
            add_matching_grants(layout, &(struct path_pattern){.path = path, .name = "*"},
                                FILE_READ);
            sort_grants(layout);
        }
    }
}

static void check_absent_grants(struct layout *layout)
{
    VECTOR_FOR_EACH (rule, &layout->policy->files) {
        const char *path = rule->pattern.path;
        if (!(rule->effects & FILE_READ) || rule->origin.is_base || !layout_is_absent(path))
            continue;
        layout->has_absent_grants = true;
        AUTO_FREE char *parent = path_parent(path);
        if (!(rule->effects & FILE_WRITE) || (layout_effects_over(layout, parent) & FILE_WRITE))
            continue;
        VECTOR_FOR_EACH (directory, &layout->private_directories)
            if (path_covers(*directory, path))
                layout_add_unenforceable(
                    layout, rule, "nothing is there yet, and what the task made would be lost");
    }
}

void layout_build(const struct policy *policy, const struct account *user, struct layout *out)
{
    *out = (struct layout){.policy = policy, .user = user, .disowned_etc = -1};
    add_literal_grants(out);
    add_pattern_grants(out);
    add_private_directories(out);
    if (!user)
        check_absent_grants(out);
    layout_add_guards(out);
}

void layout_free(struct layout *layout)
{
    VECTOR_FOR_EACH (grant, &layout->grants)
        free(grant->path);
    VECTOR_FOR_EACH (guard, &layout->guards)
        free(guard->path);
    free(layout->grants.items);
    free(layout->guards.items);
    string_list_free(&layout->private_directories);
    string_list_free(&layout->unenforceable);
    if (layout->policy)
        close_fd(&layout->disowned_etc);
    *layout = (struct layout){0};
}
