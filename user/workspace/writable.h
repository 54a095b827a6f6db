/* The places that a task can write, where an earlier run may therefore have left a symlink. */
#pragma once

#include "policy/builder.h"

/* Records a write grant on a resolved path. */
void writable_add(struct policy_builder *builder, const char *path, const char *name,
                  bool any_depth);
/* The innermost write grant that covers the path, or NULL. */
const struct path_pattern *writable_find(struct policy_builder *builder, const char *path);
/* Whether a task can change the object, or a symlink on the way to it. */
bool writable_reaches(struct policy_builder *builder, const struct resolved *resolved);
/* Refuses a loop, and a symlink that leads out of the writable or temporary tree it lies in. */
int writable_check_links(struct policy_builder *builder, const struct resolved *resolved,
                         struct error *error);
/* Whether writable_check_links passes. */
bool writable_trusts_links(struct policy_builder *builder, const struct resolved *resolved);
/* Keeps a task from replacing a write grant's root with a symlink, which a later run would trust.
 */
void writable_anchor(struct policy_builder *builder, const char *root);
