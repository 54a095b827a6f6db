/* Finds the file rules that may apply to a path, at a cost that does not grow with the policy. */
#pragma once

#include "policy/model.h"

typedef void rule_visitor(void *context, const struct file_rule *rule);

/* Afterwards rules may be added. Build the index again after changing or removing one. */
void rule_index_build(struct policy *policy);

/*
 * Visits each rule that covers the path, perhaps twice, and perhaps others. Every rule with an
 * `except` is visited once, and those come in the policy's order.
 */
void rule_index_visit(const struct policy *policy, const char *path, rule_visitor *visit,
                      void *context);
