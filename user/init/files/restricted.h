/* The files that the user's restrictions name, so that those hold under their hard links too. */
#pragma once

#include "init/files/lookup.h"

/* Call it before the first command. */
void restricted_prepare(const struct init *sandbox);
/* The strictest rule that named this file at the start, or NULL. */
const struct file_rule *restricted_rule_of(const struct lookup *file);
