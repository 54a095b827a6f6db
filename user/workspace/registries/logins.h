/* Finds the user's token for a registry, where each tool would look for it. */
#pragma once

#include "workspace/registries/site.h"

/* Adds ~/.netrc and Cargo's credentials to the raw settings. Call it with the user's rights. */
void registries_read_login_files(struct policy_builder *builder);

/* Adds a site for each login. `setting` names the registry, and is NULL for a tool's default. */
typedef void registry_login_finder(struct policy_builder *builder,
                                   const struct raw_setting *setting,
                                   const struct registry_site *registry, registry_sites *out);

registry_login_finder registry_logins_of_npm, registry_logins_of_netrc, registry_logins_of_cargo,
    registry_logins_of_maven;
