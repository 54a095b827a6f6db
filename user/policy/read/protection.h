/* The base's protections of a workspace, by the names that `unprotect` takes. */
#pragma once

#include "policy/builder.h"

enum protection {
    PROTECT_GIT, /* lifting it lifts the next four too */
    PROTECT_GIT_HOOKS,
    PROTECT_GIT_CONFIG,
    PROTECT_GIT_MODULES,
    PROTECT_GIT_HEAD,
    PROTECT_HARD_LINKS,
    PROTECT_FIRST_TOP_NAME, /* this and the rest are names at the top of the workspace */
};

/* Indexed by enum protection. Ends with NULL. */
extern const char *const protection_names[];

/* Applies one value of `unprotect`. */
int protection_lift(struct policy_builder *builder, const struct source *source, const char *text,
                    struct error *error);
/* `unprotected` is the field of struct policy. */
bool protection_is_lifted(uint32_t unprotected, unsigned protection);
bool protection_holds(const struct policy_builder *builder, unsigned protection);
