/*
 * Anchors let the kernel's walk stop short of the root directory. They are a cache: a directory
 * that has none, or was replaced, is found by its names from the next anchor up. Only directories
 * that the task cannot move become anchors, so what was folded into them stays true.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/tree.h"
#include "engine/bpf/compile.h"

enum {
    MAX_TRIES = 256, /* each may cost a system call */
    ROOM_FOR_RESTRICTIONS = 32,
    READ_EFFECTS = FILE_READ | FILE_READ_PUBLIC | FILE_LIST,
    WRITE_EFFECTS = FILE_WRITE | FILE_SHARED,
};

struct anchoring {
    struct name_tree *tree;
    const struct policy *policy;
    const int *root; /* as in struct plan_options */
    string_list *paths;
    size_t tries;
};

static struct anchor *find(const struct anchoring *anchoring, const char *path)
{
    for (size_t i = 0; i < anchoring->paths->count; i++)
        if (!strcmp(anchoring->paths->items[i], path))
            return &anchoring->tree->plan->head.anchors[i];
    return NULL;
}

/* NULL if there is no such object, or no room. */
static struct anchor *add(struct anchoring *anchoring, const char *path, bool ends_walk)
{
    struct compiled_plan *plan = anchoring->tree->plan;
    bool is_full = plan->anchor_count == MAX_ANCHORS;
    struct anchor *anchor = find(anchoring, path);
    if (anchor || is_full)
        return anchor;
    int flags = O_PATH | (ends_walk ? O_DIRECTORY : 0);
    int fd = anchoring->root ? tree_open_in_root(*anchoring->root, path, flags)
                             : tree_open(AT_FDCWD, path, flags, 0);
    if (fd < 0)
        return NULL;
    plan->anchor_fds[plan->anchor_count] = fd;
    anchor = &plan->head.anchors[plan->anchor_count++];
    anchor->ends_walk = ends_walk;
    string_list_add(anchoring->paths, path);
    tree_path(anchoring->tree, path, 0);
    return anchor;
}

static bool has_room(struct anchoring *anchoring)
{
    return anchoring->paths->count < MAX_ANCHORS - ROOM_FOR_RESTRICTIONS &&
           anchoring->tries++ < MAX_TRIES;
}

static bool is_in_writable_directory(const struct policy *policy, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return compile_effects_at(policy, parent).effects & EFFECT_WRITE;
}

/* Whether a file is public depends on each directory above it, so the walk must see them all. */
static bool depends_on_modes_above(const struct policy *policy, const char *path)
{
    if (path_name(path) == path + 1)
        return false;
    AUTO_FREE char *parent = path_parent(path);
    return compile_effects_at(policy, parent).effects & EFFECT_READ_PUBLIC &&
           !(compile_effects_at(policy, path).effects & EFFECT_READ);
}

static void add_grants(struct anchoring *anchoring, uint32_t effects)
{
    VECTOR_FOR_EACH (rule, &anchoring->policy->files) {
        if (!(rule->effects & effects) || !has_room(anchoring) ||
            is_in_writable_directory(anchoring->policy, rule->pattern.path))
            continue;
        /* For a file, or a name that is still free, the nearest directory above will do. */
        AUTO_FREE char *path = xstrdup(rule->pattern.path);
        while ((depends_on_modes_above(anchoring->policy, path) || !add(anchoring, path, true)) &&
               strcmp(path, "/") != 0) {
            AUTO_FREE char *child = path;
            path = path_parent(child);
        }
    }
}

/* Makes a restriction hold under the object's other names too: hard links and bind mounts. */
static void add_restrictions(struct anchoring *anchoring)
{
    const struct policy *policy = anchoring->policy;
    size_t tries = 0;
    VECTOR_FOR_EACH (rule, &policy->files) {
        __u16 restricts = rule->effects & (FILE_DENY | FILE_DENY_WRITE);
        if (!restricts || rule->pattern.name || rule->except.count || rule->protection ||
            tries++ >= MAX_TRIES)
            continue;
        struct anchor *anchor = add(anchoring, rule->pattern.path, false);
        if (anchor && restricts > anchor->restricts) {
            anchor->restricts = restricts;
            anchor->rule = (__u16)(rule - policy->files.items + 1);
        }
    }
}

int compile_anchors(struct name_tree *tree, const struct plan_options *options, string_list *paths,
                    struct error *error)
{
    struct anchoring anchoring = {
        .tree = tree, .policy = options->policy, .root = options->root, .paths = paths};
    if (!add(&anchoring, "/", true))
        return error_errno(error, "cannot open the root directory");
    add_grants(&anchoring, WRITE_EFFECTS);
    anchoring.tries = 0;
    add_grants(&anchoring, READ_EFFECTS);
    add_restrictions(&anchoring);
    return 0;
}

static __u8 fast_path_rights(const struct plan *head, const struct node *node, int fd)
{
    uint64_t active = node->restricted & ~node->excepted;
    struct statfs status;
    if (!(node->effects & EFFECT_READ) || node->effects & EFFECT_DENY ||
        active & head->excepts_that_deny || fstatfs(fd, &status) < 0 ||
        is_kernel_interface((__u64)status.f_type))
        return 0;
    bool writes =
        (node->effects & (EFFECT_WRITE | EFFECT_DENY_WRITE | EFFECT_FIXED)) == EFFECT_WRITE;
    return writes && !active ? RIGHT_READ | RIGHT_WRITE : RIGHT_READ;
}

void compile_anchor_nodes(struct name_tree *tree, const struct policy *policy,
                          const string_list *paths)
{
    for (uint32_t i = 0; i < paths->count; i++) {
        struct anchor *anchor = &tree->plan->head.anchors[i];
        if (!anchor->ends_walk)
            continue;
        struct node folded = *tree_path(tree, paths->items[i], 0);
        struct node above = compile_effects_at(policy, paths->items[i]);
        folded.effects |= above.effects;
        folded.restricted = above.restricted;
        folded.excepted = above.excepted;
        *tree_node(tree, NODE_ANCHOR, i, 0) = folded;
        anchor->fast_path = fast_path_rights(&tree->plan->head, &folded, tree->plan->anchor_fds[i]);
    }
}
