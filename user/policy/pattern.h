/* Matching paths against a rule's pattern. */
#pragma once

#include "policy/model.h"

/* '*' is any run of bytes. Nothing else is special. */
bool glob_matches(const char *glob, const char *name, size_t name_length);
/* Whether the pattern matches this very path. */
bool pattern_matches(const struct path_pattern *pattern, const char *path);
/* Whether it matches the path or one of its ancestors. */
bool pattern_covers(const struct path_pattern *pattern, const char *path);
/* As a policy would write it. */
char *pattern_format(const struct path_pattern *pattern);
