/* Resolves the paths in builder->written, and moves their rules into the policy. */
#pragma once

#include "policy/builder.h"

/* Records each write grant with writable_add. It must come before file_rules_resolve. */
void file_rules_find_writable(struct policy_builder *builder);
int file_rules_resolve(struct policy_builder *builder, struct error *error);
/* Sets policy.log_path, and denies writing to the log. */
int file_rules_add_log(struct policy_builder *builder, struct error *error);
