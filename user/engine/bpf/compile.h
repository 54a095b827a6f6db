/* The steps of plan_compile. */
#pragma once

#include "engine/bpf/plan.h"

/* The plan's nodes, as a tree of names that can be added to. */
struct name_tree {
    struct compiled_plan *plan;
    struct node root;
    uint32_t *index; /* open addressing; each is a place in the nodes' table, counted from 1 */
    size_t index_size;
};

void tree_free(struct name_tree *tree);
/* Returns the node with this key, and adds it if need be. Adding a node moves the others. */
struct node *tree_node(struct name_tree *tree, enum node_kind kind, uint32_t parent, uint64_t name);
/* The node for an absolute path, with `effects` added to it and to each node above it. */
struct node *tree_path(struct name_tree *tree, const char *path, uint32_t effects);
uint64_t tree_hash(const struct name_tree *tree, const char *name, size_t length);

void compile_file_rules(struct name_tree *tree, const struct policy *policy);
/* Call once the tree has all its paths. */
void compile_deep_patterns(struct name_tree *tree);
/* The sum of all rules that apply at a path. The node's links are left 0. */
struct node compile_effects_at(const struct policy *policy, const char *path);

/* Chooses and opens the anchors, and lists their paths in the plan's order. */
int compile_anchors(struct name_tree *tree, const struct plan_options *options, string_list *paths,
                    struct error *error);
void compile_anchor_nodes(struct name_tree *tree, const struct policy *policy,
                          const string_list *paths);
void compile_filters(struct name_tree *tree, const struct policy *policy,
                     const string_list *anchor_paths);
void compile_network(struct compiled_plan *plan, const struct plan_options *options);
