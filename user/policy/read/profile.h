/* The built-in profiles: the YAML files in the top-level policy/, which mk/profiles.mk embeds. */
#pragma once

#include "policy/builder.h"

struct profile {
    const char *name;
    const char *text;
};

/* NULL after the last. */
const char *profile_name(size_t number);
/* NULL, with an error that suggests a name, if there is no such profile. */
const struct profile *profile_find(const char *name, unsigned *number, struct error *error);
bool profile_is_used(const struct policy_builder *builder, const char *name);
/*
 * Fills in ${home}, ${VARIABLE:-~/default}, and either ${cache} or, in a host scope, ${scope-home}.
 * NULL if one of them has no value.
 */
char *profile_expand(struct policy_builder *builder, const char *text);
