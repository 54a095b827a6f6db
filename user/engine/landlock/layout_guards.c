/* Which restrictions cut into a grant, and so need a mount. Landlock holds the others. */
#include <string.h>

#include "base/cleanup.h"
#include "base/mounts.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/landlock/layout.h"
#include "engine/landlock/root_only.h"
#include "policy/pattern.h"

static void add_guard(struct layout *layout, const struct file_rule *rule, enum guard_kind kind,
                      const char *path)
{
    *VECTOR_PUSH(&layout->guards) =
        (struct guard){xstrdup(path), kind, rule->protection, rule->origin.text};
}

static uint32_t effects_taken_by(const struct file_rule *rule)
{
    return rule->effects & FILE_DENY ? UINT32_MAX : FILE_WRITE;
}

static bool cuts_into_grant(const struct layout *layout, const struct file_rule *rule,
                            const char *path)
{
    VECTOR_FOR_EACH (directory, &layout->private_directories)
        if (path_covers(path, *directory))
            return true;
    return (layout_effects_over(layout, path) | layout_effects_under(layout, path)) &
           effects_taken_by(rule);
}

static bool is_spared(const struct layout *layout, const struct file_rule *rule, const char *path)
{
    if (rule->effects & FILE_HIDE)
        return layout_effects_over(layout, path) & FILE_READ;
    VECTOR_FOR_EACH (except, &rule->except)
        if (pattern_covers(except, path))
            return true;
    return false;
}

static bool spares_some_part(const struct layout *layout, const struct file_rule *rule,
                             const char *path)
{
    if (rule->effects & FILE_HIDE)
        return layout_effects_under(layout, path) & FILE_READ;
    VECTOR_FOR_EACH (except, &rule->except)
        if (path_covers(path, except->path) ||
            (except->any_depth && path_covers(except->path, path)))
            return true;
    return false;
}

static bool is_directory(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Takes the paths. Where a part of one is spared, each of the other parts gets a guard. */
static void cover(struct layout *layout, const struct file_rule *rule, string_list *paths)
{
    enum guard_kind kind = rule->effects & (FILE_DENY | FILE_HIDE) ? GUARD_MASK
                           : rule->effects & FILE_DENY_WRITE       ? GUARD_READ_ONLY
                                                                   : GUARD_PIN;
    while (paths->count) {
        AUTO_FREE char *path = paths->items[--paths->count];
        if (is_spared(layout, rule, path))
            continue;
        if (spares_some_part(layout, rule, path) && is_directory(path))
            layout_find_matches(&(struct path_pattern){.path = path, .name = "*"}, paths);
        else
            add_guard(layout, rule, kind, path);
    }
}

/* NULL if the rule can be held. */
static const char *find_obstacle(const struct file_rule *rule)
{
    if (rule->pattern.name)
        return "a pattern covers only what matches at the start";
    if (rule->except.count)
        return "with except, it covers only what is there at the start";
    return layout_is_absent(rule->pattern.path) ? "nothing is there yet" : NULL;
}

static bool has_other_links(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 1;
}

static void add_restriction(struct layout *layout, const struct file_rule *rule)
{
    const struct path_pattern *pattern = &rule->pattern;
    /* Git outside needs this name, and a guard could not tell its file from the task's. */
    if (rule->protection && text_ends_with(pattern->path, "/config.lock"))
        return;
    bool cuts = (rule->effects & FILE_HIDE) || cuts_into_grant(layout, rule, pattern->path);
    if (!layout->user) {
        const char *obstacle = cuts && !rule->origin.is_base ? find_obstacle(rule) : NULL;
        if (!obstacle && (rule->effects & FILE_DENY) && has_other_links(pattern->path))
            obstacle = "the file has other names, through hard links";
        if (obstacle)
            layout_add_unenforceable(layout, rule, obstacle);
        return;
    }
    AUTO(string_list_free) string_list paths = {0};
    if (cuts && pattern->name)
        layout_find_matches(pattern, &paths);
    else if (cuts)
        string_list_add(&paths, pattern->path);
    cover(layout, rule, &paths);
    if (cuts && pattern->name && (rule->effects & FILE_FIXED))
        add_guard(layout, rule, GUARD_ENTRIES, pattern->path);
}

/* A bind mount can show a restricted directory, or a part of it, somewhere else too. */
static void cover_aliases(struct layout *layout, const struct file_rule *rule,
                          const mount_list *mounts)
{
    const struct mount_entry *own = NULL;
    VECTOR_FOR_EACH (mount, mounts)
        if (path_covers(mount->point, rule->pattern.path) &&
            (!own || path_covers(own->point, mount->point)))
            own = mount;
    if (!own)
        return;
    AUTO_FREE char *within = path_join(own->root, path_below(own->point, rule->pattern.path));
    AUTO(string_list_free) string_list paths = {0};
    VECTOR_FOR_EACH (mount, mounts) {
        const char *below = path_below(mount->root, within);
        if (mount == own || mount->device != own->device ||
            (!below && !path_covers(within, mount->root)))
            continue;
        AUTO_FREE char *alias = path_join(mount->point, below ? below : "");
        if (cuts_into_grant(layout, rule, alias))
            *VECTOR_PUSH(&paths) = TAKE_PTR(alias);
    }
    cover(layout, rule, &paths);
}

static void hide_from_root(struct layout *layout)
{
    static const struct file_rule rule = {.effects = FILE_HIDE, .origin = {"default", true}};
    bool is_granted = layout_effects_over(layout, "/etc") & FILE_READ;
    if (!is_granted && !(layout_effects_under(layout, "/etc") & FILE_READ))
        layout->disowned_etc = root_only_disown_etc();
    AUTO(string_list_free)
    string_list paths = root_only_find(!is_granted && layout->disowned_etc < 0);
    cover(layout, &rule, &paths);
}

static int compare_guard_paths(const void *left, const void *right)
{
    return layout_compare_paths(((const struct guard *)left)->path,
                                ((const struct guard *)right)->path);
}

static int compare_guards(const void *left, const void *right)
{
    int order = compare_guard_paths(left, right);
    return order
               ? order
               : (int)((const struct guard *)left)->kind - (int)((const struct guard *)right)->kind;
}

bool layout_has_guard(const struct layout *layout, const char *path)
{
    return layout->guards.count &&
           bsearch(&(struct guard){.path = (char *)path}, layout->guards.items,
                   layout->guards.count, sizeof(struct guard), compare_guard_paths);
}

/* Also drops each guard that a stronger one above it makes needless. */
static void sort_guards(struct layout *layout)
{
    struct guard *guards = layout->guards.items;
    if (!guards)
        return;
    qsort(guards, layout->guards.count, sizeof(*guards), compare_guards);
    const char *masked = NULL;
    const char *read_only = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < layout->guards.count; i++) {
        struct guard guard = guards[i];
        if ((masked && path_covers(masked, guard.path)) ||
            (read_only && guard.kind != GUARD_MASK && path_covers(read_only, guard.path))) {
            free(guard.path);
            continue;
        }
        masked = guard.kind == GUARD_MASK ? guard.path : masked;
        read_only = guard.kind == GUARD_READ_ONLY ? guard.path : read_only;
        guards[kept++] = guard;
    }
    layout->guards.count = kept;
}

void layout_add_guards(struct layout *layout)
{
    AUTO(mounts_free) mount_list mounts = {0};
    VECTOR_FOR_EACH (rule, &layout->policy->files) {
        if (!(rule->effects & (FILE_RESTRICTIONS | FILE_HIDE)))
            continue;
        add_restriction(layout, rule);
        if (layout->user && !rule->origin.is_base && !rule->pattern.name && !rule->except.count &&
            (mounts.count || mounts_read(&mounts) == 0))
            cover_aliases(layout, rule, &mounts);
    }
    if (layout->user && layout->user->uid == 0)
        hide_from_root(layout);
    sort_guards(layout);
}
