/* Matches the requests of git's smart protocol (gitprotocol-http(5)) against a rule's `git`. */
#pragma once

#include "policy/request/fit.h"

void git_fit(const struct request_rule *entry, const struct request_facts *facts,
             struct request_fit *fit);
/* What git sends with a POST of this kind. */
const char *git_content_type(enum request_kind kind);
/* The length of the repository's path without a final ".git". */
size_t git_repository_length(const char *path, size_t length);
