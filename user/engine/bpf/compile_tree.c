/* Compiles the file rules into a tree of names that starts at the root directory. */
#include <stdlib.h>
#include <string.h>

#include "engine/bpf/compile.h"
#include "policy/file_verdict.h"
#include "policy/pattern.h"
#include "policy/rule_index.h"

#define SAME_EFFECT(name) ((int)FILE_##name == (int)EFFECT_##name)
_Static_assert(SAME_EFFECT(READ) && SAME_EFFECT(WRITE) && SAME_EFFECT(READ_PUBLIC) &&
                   SAME_EFFECT(HIDE) && SAME_EFFECT(DEVICE_READ) && SAME_EFFECT(DEVICE_WRITE) &&
                   SAME_EFFECT(CONNECT) && SAME_EFFECT(DENY_WRITE) && SAME_EFFECT(DENY) &&
                   SAME_EFFECT(LIST) && SAME_EFFECT(SHARED) && SAME_EFFECT(FIXED),
               "the kernel reads a rule's effects as they are");

/* Any other node's id is its place in the table plus FIRST_ID. */
enum {
    ROOT_ID = 1,
    FIRST_ID
};

uint64_t tree_hash(const struct name_tree *tree, const char *name, size_t length)
{
    uint64_t hash = tree->plan->head.name_seed + length;
    for (size_t done = 0; done < length; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, name + done, length - done < sizeof(word) ? length - done : sizeof(word));
        hash = name_hash_step(hash, word);
    }
    return hash;
}

/* base/hash_table.h would copy each key and hash it again, which makes a start slower. */
static uint32_t *find_cell(const struct name_tree *tree, const struct node_key *key)
{
    const struct node_key *keys = tree->plan->tables[TABLE_NODES].keys;
    size_t cell = name_hash_step(key->name, (uint64_t)key->parent << 4 | key->kind);
    for (;; cell++) {
        uint32_t *place = &tree->index[cell & (tree->index_size - 1)];
        if (!*place || !memcmp(&keys[*place - 1], key, sizeof(*key)))
            return place;
    }
}

static void grow_index(struct name_tree *tree)
{
    const struct table *nodes = &tree->plan->tables[TABLE_NODES];
    tree->index_size = tree->index_size ? 4 * tree->index_size : 512;
    free(tree->index);
    tree->index = xcalloc(tree->index_size, sizeof(*tree->index));
    for (uint32_t i = 0; i < nodes->count; i++)
        *find_cell(tree, &((const struct node_key *)nodes->keys)[i]) = i + 1;
}

struct node *tree_node(struct name_tree *tree, enum node_kind kind, uint32_t parent, uint64_t name)
{
    const struct table *nodes = &tree->plan->tables[TABLE_NODES];
    if (2 * nodes->count >= tree->index_size)
        grow_index(tree);
    struct node_key key = {.name = name, .parent = parent & 0xfffffff, .kind = kind & 0xf};
    uint32_t *place = find_cell(tree, &key);
    if (!*place) {
        struct node *added = table_add(tree->plan, TABLE_NODES, &key);
        *place = (uint32_t)nodes->count;
        added->id = *place - 1 + FIRST_ID;
    }
    return &((struct node *)nodes->values)[*place - 1];
}

void tree_free(struct name_tree *tree)
{
    free(tree->index);
}

static struct node *node_by_id(struct name_tree *tree, uint32_t id)
{
    struct node *nodes = tree->plan->tables[TABLE_NODES].values;
    return id == ROOT_ID ? &tree->root : &nodes[id - FIRST_ID];
}

struct node *tree_path(struct name_tree *tree, const char *path, uint32_t effects)
{
    struct node *node = &tree->root;
    node->id = ROOT_ID;
    node->effects |= effects;
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        node = tree_node(tree, NODE_CHILD, node->id, tree_hash(tree, path, length));
        node->effects |= effects;
        path += length;
    }
    return node;
}

static struct pattern *pattern_by_index(const struct name_tree *tree, uint32_t index)
{
    return &((struct pattern *)tree->plan->tables[TABLE_PATTERNS].values)[index - 1];
}

/* Links a new pattern in where `link` points, which must not be inside another pattern. */
static struct pattern *insert_pattern(struct name_tree *tree, uint32_t *link)
{
    struct list_key key = {.index = (uint32_t)tree->plan->tables[TABLE_PATTERNS].count + 1};
    struct pattern *pattern = table_add(tree->plan, TABLE_PATTERNS, &key);
    pattern->next = *link;
    *link = key.index;
    return pattern;
}

/* The node to which a pattern's effects are added. */
static struct node *place_pattern(struct name_tree *tree, const struct path_pattern *pattern,
                                  uint32_t guard)
{
    struct node *directory = tree_path(tree, pattern->path, guard);
    if (!pattern->name)
        return directory;
    size_t length = strnlen(pattern->name, sizeof(((struct pattern *)NULL)->glob) - 1);
    bool is_glob = strchr(pattern->name, '*');
    if (!pattern->any_depth && !is_glob)
        return tree_node(tree, NODE_CHILD, directory->id, tree_hash(tree, pattern->name, length));

    /* A deep list starts with the entry that stands for all its plain names. */
    if (pattern->any_depth && !directory->deep_patterns)
        insert_pattern(tree, &directory->deep_patterns);
    uint32_t head = directory->deep_patterns;
    if (!is_glob)
        return tree_node(tree, NODE_DEEP_NAME, head, tree_hash(tree, pattern->name, length));

    uint32_t after_head = pattern->any_depth ? pattern_by_index(tree, head)->next : 0;
    struct pattern *glob =
        insert_pattern(tree, pattern->any_depth ? &after_head : &directory->patterns);
    if (pattern->any_depth)
        pattern_by_index(tree, head)->next = after_head;
    glob->length = (uint32_t)length;
    memcpy(glob->glob, pattern->name, length);
    return &glob->adds;
}

/* Call it after place_pattern. If `bit` is 0, the pattern counts among reach.others. */
static void add_reach(struct name_tree *tree, const struct path_pattern *pattern, uint64_t bit)
{
    if (!pattern->any_depth)
        return;
    uint32_t head = tree_path(tree, pattern->path, 0)->deep_patterns;
    struct reach *reach = &pattern_by_index(tree, head)->reach;
    reach->with_except |= bit;
    if (!bit)
        reach->others = head;
}

void compile_file_rules(struct name_tree *tree, const struct policy *policy)
{
    uint64_t bit = 1;
    VECTOR_FOR_EACH (rule, &policy->files) {
        uint32_t guard = rule->effects & (FILE_RESTRICTIONS | FILE_SHARED) ? EFFECT_GUARDED : 0;
        struct node *node = place_pattern(tree, &rule->pattern, guard);
        if (!rule->except.count) {
            node->effects |= rule->effects;
            if (rule->effects & ~(uint32_t)FILE_HELD_BY_ANY_MOVE)
                add_reach(tree, &rule->pattern, 0);
            continue;
        }
        node->restricted |= bit;
        if (rule->effects & FILE_DENY)
            tree->plan->head.excepts_that_deny |= bit;
        add_reach(tree, &rule->pattern, bit);
        VECTOR_FOR_EACH (except, &rule->except) {
            place_pattern(tree, except, guard)->excepted |= bit;
            add_reach(tree, except, 0);
        }
        bit <<= 1;
    }
}

void compile_deep_patterns(struct name_tree *tree)
{
    const struct table *nodes = &tree->plan->tables[TABLE_NODES];
    /* A parent always comes before its children. */
    for (uint32_t i = 0; i < nodes->count; i++) {
        const struct node_key *key = &((const struct node_key *)nodes->keys)[i];
        if (key->kind != NODE_CHILD)
            continue;
        uint32_t *link = &node_by_id(tree, i + FIRST_ID)->deep_patterns;
        uint32_t above = node_by_id(tree, key->parent)->deep_patterns;
        if (*link && above) {
            struct reach *own = &pattern_by_index(tree, *link)->reach;
            const struct reach *outer = &pattern_by_index(tree, above)->reach;
            own->with_except |= outer->with_except;
            own->others = own->others ? own->others : outer->others;
        }
        while (*link)
            link = &pattern_by_index(tree, *link)->next;
        *link = above;
    }
}

struct summing {
    struct node sum;
    const char *path;
    uint64_t bit; /* of the next rule with an `except` */
};

static void add_to_sum(void *context, const struct file_rule *rule)
{
    struct summing *summing = context;
    struct node *sum = &summing->sum;
    bool covers = pattern_covers(&rule->pattern, summing->path);
    if (rule->except.count) {
        sum->restricted |= covers ? summing->bit : 0;
        VECTOR_FOR_EACH (except, &rule->except)
            sum->excepted |= pattern_covers(except, summing->path) ? summing->bit : 0;
        summing->bit <<= 1;
    } else if (covers) {
        bool is_exact = pattern_matches(&rule->pattern, summing->path);
        sum->effects |= rule->effects & (is_exact ? ~0U : ~(uint32_t)FILE_NOT_INHERITED);
    }
}

struct node compile_effects_at(const struct policy *policy, const char *path)
{
    struct summing summing = {.path = path, .bit = 1};
    rule_index_visit(policy, path, add_to_sum, &summing);
    return summing.sum;
}
