/* Which restrictions cut into a grant, and so need a mount. Landlock holds the others. */
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "landlock/layout.h"
#include "policy/pattern.h"

/* What uid 0 could read as its owner. The other such files in /proc ask for a capability. */
static const char *const root_only[] = {
    "/proc/kpagecgroup", "/proc/kpagecount",   "/proc/kpageflags",    "/proc/pagetypeinfo",
    "/proc/slabinfo",    "/proc/timer_list",   "/proc/tty/driver",    "/proc/vmallocinfo",
    "/proc/vmcore",      "/sys/firmware/acpi", "/sys/firmware/dmi",   "/sys/fs/bpf",
    "/sys/fs/pstore",    "/sys/kernel/debug",  "/sys/kernel/tracing",
};

static void add_guard(struct layout *layout, const struct file_rule *rule, enum guard_kind kind,
                      const char *path)
{
    *VECTOR_PUSH(&layout->guards) = (struct guard){xstrdup(path), kind, rule};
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

static void add_restriction(struct layout *layout, const struct file_rule *rule)
{
    const struct path_pattern *pattern = &rule->pattern;
    /* Git outside needs this name, and a guard could not tell its file from the task's. */
    if (rule->protection && text_ends_with(pattern->path, "/config.lock"))
        return;
    if (!(rule->effects & FILE_HIDE) && !cuts_into_grant(layout, rule, pattern->path))
        return;
    if (pattern->name)
        layout_add_unheld(layout, rule, "a pattern covers only what matches at the start");
    else if (rule->except.count)
        layout_add_unheld(layout, rule, "with except, it covers only what is there at the start");
    else if (!rule->origin.is_base && layout_is_absent(pattern->path))
        layout_add_unheld(layout, rule, "nothing is there yet");
    if (!layout->user)
        return;

    AUTO(string_list_free) string_list paths = {0};
    if (pattern->name)
        layout_find_matches(pattern, &paths);
    else
        string_list_add(&paths, pattern->path);
    cover(layout, rule, &paths);
    if (pattern->name && (rule->effects & FILE_FIXED))
        add_guard(layout, rule, GUARD_ENTRIES, pattern->path);
}

static void sort_entries(const char *path, string_list *pending, string_list *private)
{
    AUTO_CLOSEDIR DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *name = entry->d_name;
        struct stat status;
        if (entry->d_type == DT_LNK || !strcmp(name, ".") || !strcmp(name, "..") ||
            fstatat(dirfd(directory), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (!(status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH)))
            *VECTOR_PUSH(private) = path_join(path, name);
        else if (S_ISDIR(status.st_mode))
            *VECTOR_PUSH(pending) = path_join(path, name);
    }
}

/* Ownership alone would let uid 0 read these. Other users are spared the search. */
static void hide_from_root(struct layout *layout)
{
    static const struct file_rule rule = {.effects = FILE_HIDE, .origin = {"default", true}};
    AUTO(string_list_free) string_list private = {0};
    AUTO(string_list_free) string_list pending = {0};
    string_list_add(&pending, "/etc");
    while (pending.count) {
        AUTO_FREE char *path = pending.items[--pending.count];
        sort_entries(path, &pending, &private);
    }
    for (size_t i = 0; i < ARRAY_SIZE(root_only); i++)
        string_list_add(&private, root_only[i]);
    cover(layout, &rule, &private);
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
    VECTOR_FOR_EACH (rule, &layout->policy->files)
        if (rule->effects & (FILE_RESTRICTIONS | FILE_HIDE))
            add_restriction(layout, rule);
    if (layout->user && layout->user->uid == 0)
        hide_from_root(layout);
    sort_guards(layout);
}
