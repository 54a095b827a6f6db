/* Reads what an inspected rule allows: its `requests`, with their bodies, and its `git`. */
#pragma once

#include "policy/read/sections.h"

/* Both append to the rule's requests. */
int operations_read_requests(const struct reader *reader, const struct node *list,
                             struct name_rule *rule);
int operations_read_git(const struct reader *reader, const struct node *map,
                        struct name_rule *rule);
