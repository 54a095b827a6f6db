#include "init/processes/members.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/lineage.h"

bool members_include(pid_t task)
{
    return lineage_find_child(task) > 0;
}

static bool is_any(pid_t child, bool has_ended)
{
    (void)child, (void)has_ended;
    return true;
}

void members_kill_all(void)
{
    /* Only for the first process of a pid namespace does -1 mean the sandbox and nothing else. */
    if (getpid() == 1)
        (void)kill(-1, SIGKILL);
    else
        lineage_kill(is_any);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
        continue;
}
