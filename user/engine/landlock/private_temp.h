/* A sandbox's own /tmp, /var/tmp and /dev/shm, in which the grants beneath them still show. */
#pragma once

#include "base/account.h"
#include "policy/model.h"

string_list private_temp_directories(const struct policy *policy);
/* Whether the rule would mean something else if those directories were private. */
bool private_temp_breaks(const struct policy *policy, const string_list *directories,
                         const struct file_rule *rule);
/* Makes them in `store`, a tmpfs, and enters the current directory anew if they cover it. */
int private_temp_mount(const struct policy *policy, const struct account *user, int store,
                       struct error *error);
