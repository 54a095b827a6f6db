/*
 * Which file rules Landlock can hold without the broker. It knows only grants, each on one inode
 * and all beneath it. Nothing here lists a directory, so the workspace's size costs nothing.
 */
#pragma once

#include "policy/model.h"

/* Whether some path could be covered by both. */
bool coverage_overlaps(const struct path_pattern *one, const struct path_pattern *other);
/* The effects that rules without a pattern give to this path. */
uint32_t coverage_granted_at(const struct policy *policy, const char *path);
/* The same for all that a rule matches, from the rules that reach further than it does. */
uint32_t coverage_granted_above(const struct policy *policy, const struct file_rule *rule);

/* Why Landlock cannot hold what the rule says of reading, or NULL if it can. */
const char *coverage_of_reads(const struct policy *policy, const struct file_rule *rule);
/* The same for what it says of making, changing and removing. */
const char *coverage_of_changes(const struct policy *policy, const struct file_rule *rule);
