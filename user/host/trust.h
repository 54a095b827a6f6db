/* Which of the paths that a host configuration names can be replaced by other users. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/alloc.h"

typedef VECTOR(uid_t) uid_list;

/* Root, and whoever owns a part of the configuration's path and so could replace it anyway. */
uid_list host_trusted_users(const char *config_path);
/* Whether another user owns the object at the path, or a directory or symlink on the way. */
bool host_path_is_foreign(const uid_list *trusted, const char *path);
/* The first symlink on the way that another user made, or NULL. */
char *host_find_foreign_link(const uid_list *trusted, const char *path);
bool host_trusts(const uid_list *trusted, uid_t uid);
