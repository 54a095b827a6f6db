/* The syntax of paths and patterns in a policy. */
#pragma once

#include "policy/builder.h"

int path_parse_pattern(struct policy_builder *builder, const struct source *source,
                       const char *text, struct path_pattern *out, struct error *error);
/* Expands "~" and makes the path absolute. A "*" in it is an ordinary character. */
int path_parse_literal(const struct policy_builder *builder, const char *directory,
                       const char *text, char **out, struct error *error);
/* Parses a pattern, and appends a rule with these effects to builder->written. */
int path_add_rule(struct policy_builder *builder, const struct source *source, uint32_t effects,
                  const char *text, struct error *error);
/* Whether the path is one such as /dev/stdin or /dev/fd/3. */
bool path_names_descriptor(const char *path);
