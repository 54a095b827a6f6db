/* Turns a destination into network rules. */
#pragma once

#include "policy/builder.h"

/* A unix socket with a path becomes a file rule in builder->written. */
int net_rules_add(struct policy_builder *builder, const struct source *source, const char *text,
                  bool deny, struct error *error);
