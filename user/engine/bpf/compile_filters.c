/*
 * The fast path's filters. For each restriction they hold a name that is part of every path that it
 * covers. Where there is no such name, the anchors concerned lose their fast_path rights.
 */
#include <string.h>

#include "base/path.h"
#include "engine/bpf/compile.h"

static void summarize_name(struct name_summary *summary, uint64_t word, uint32_t length)
{
    summary->lengths |= 1ULL << (length & 63);
    if (length < SHORT_NAME)
        summary->short_lengths[word & UINT8_MAX] |= 1U << length;
}

static void add_name(struct name_tree *tree, const char *name, uint32_t rights)
{
    struct plan *head = &tree->plan->head;
    uint32_t length = (uint32_t)strlen(name);
    uint64_t word = 0;
    if (length < SHORT_NAME)
        memcpy(&word, name, length < sizeof(word) ? length : sizeof(word));
    uint64_t hash = name_filter_hash(word, length);
    head->name_filter[name_filter_cell(hash)] |=
        name_filter_bits(hash, rights & RIGHT_READ ? RIGHT_READ : RIGHT_WRITE);
    summarize_name(&head->summary[1], word, length);
    if (rights & RIGHT_READ)
        summarize_name(&head->summary[0], word, length);
    tree_node(tree, NODE_FILTERED, length, word)->effects |= rights;
}

/* An inner byte of '*' stands for every byte. */
static void add_affix(struct plan *head, char outer, char inner, bool is_suffix, uint32_t rights)
{
    for (uint32_t byte = 0; byte <= UINT8_MAX; byte++)
        if (inner == '*' || byte == (unsigned char)inner)
            head->affix_filter[affix_cell((unsigned char)outer, byte, is_suffix)] |= (__u8)rights;
    head->summary[1].has_affixes = true;
    if (rights & RIGHT_READ)
        head->summary[0].has_affixes = true;
}

static bool add_glob(struct plan *head, const char *glob, uint32_t rights)
{
    size_t prefix = strcspn(glob, "*");
    size_t suffix = strlen(strrchr(glob, '*') + 1);
    const char *end = glob + strlen(glob);
    if (suffix >= 2 || (suffix && prefix < 2))
        add_affix(head, end[-1], end[-2], true, rights);
    else if (prefix)
        add_affix(head, glob[0], glob[1], false, rights);
    return prefix || suffix;
}

static void add_directory(struct name_tree *tree, const char *path, uint32_t rights,
                          const string_list *anchor_paths)
{
    add_name(tree, path_name(path), rights);
    for (size_t i = 0; i < anchor_paths->count; i++)
        if (path_covers(path, anchor_paths->items[i]))
            tree->plan->head.anchors[i].fast_path &= (__u8)~rights;
}

void compile_filters(struct name_tree *tree, const struct policy *policy,
                     const string_list *anchor_paths)
{
    VECTOR_FOR_EACH (rule, &policy->files) {
        if (!(rule->effects & FILE_RESTRICTIONS))
            continue;
        const struct path_pattern *pattern = &rule->pattern;
        uint32_t rights = rule->effects & FILE_DENY ? RIGHT_READ | RIGHT_WRITE : RIGHT_WRITE;
        if (!pattern->name)
            add_name(tree, path_name(pattern->path), rights);
        else if (!strchr(pattern->name, '*'))
            add_name(tree, pattern->name, rights);
        else if (!add_glob(&tree->plan->head, pattern->name, rights))
            add_directory(tree, pattern->path, rights, anchor_paths);
    }
}
