/* A user namespace for the landlock engine, where the kernel lets only root make one. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Gives a descriptor of a namespace that uid owns and that maps only these two ids, or -errno. */
int landlock_make_user_namespace(uid_t uid, gid_t gid, struct error *error);
