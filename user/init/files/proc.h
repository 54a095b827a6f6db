/* Whose an entry of /proc is. The broker opens these with its own rights, so it must tell. */
#pragma once

#include <sys/stat.h>

#include "init/state.h"

enum proc_owner {
    PROC_OF_NO_PROCESS, /* such as /proc/cpuinfo */
    PROC_OF_MEMBER,
    PROC_OF_INIT,
    PROC_OF_OUTSIDER,
    PROC_OF_ENDED,
    PROC_ELSEWHERE, /* procfs is mounted there too, perhaps with another namespace's numbers */
};

/* For an object on procfs. `pid` may be NULL. */
enum proc_owner proc_owner_of(const struct init *sandbox, const char *path,
                              const struct stat *status, pid_t *pid);
/* Whether a task may read this entry of init or of an outsider. */
bool proc_is_public(enum proc_owner owner, const char *path, const struct stat *status);
