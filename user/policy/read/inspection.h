/* Reads inspected name rules and the credentials that they use. */
#pragma once

#include "policy/read/sections.h"

/* An item of network.allow that is a map. */
int inspection_read_rule(const struct reader *reader, const struct node *map);
/* The `credentials` section, which may be NULL. */
int inspection_read_credentials(const struct reader *reader, const struct node *map);
/* Call it after all files, since one may use a credential that another defines. */
int inspection_check_uses(const struct policy_builder *builder, struct error *error);
