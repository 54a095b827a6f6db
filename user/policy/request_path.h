/* Matches a request's path against the patterns of `requests`, as every server might read it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Decodes each valid %XX. out holds length bytes and may be text itself. Gives the new length. */
size_t percent_decode(const char *text, size_t length, char *out);

/* Why no rule may allow this path, which some server would misread. NULL if it is fine. */
const char *request_path_problem(const char *path, size_t length);
/* True only if the path matches both as sent and decoded. It starts with '/' and has no query. */
bool request_path_matches(const char *pattern, const char *path, size_t length);
