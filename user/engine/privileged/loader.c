#include "engine/privileged/loader.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "engine/helper/program.h"
#include "engine/privileged/pins.h"

/* The helper inherits the lock, so it is held until loading ends even if this process dies. */
static int run_under_lock(const char *command, int lock, struct error *error)
{
    (void)fcntl(lock, F_SETFD, 0);
    return helper_program_run(command, pins_id(), NULL, error);
}

int loader_load(int lock, bool with_scopes, struct error *error)
{
    return run_under_lock(with_scopes ? HELPER_COMMAND_LOAD_WITH_SCOPES : HELPER_COMMAND_LOAD, lock,
                          error);
}

int loader_attach_to_host(struct error *error)
{
    /* Or `unload` and a new load could come in between, and get hooks that read the old maps. */
    AUTO_CLOSE int lock = pins_lock(error);
    if (lock < 0)
        return lock;
    AUTO_FREE char *directory = xasprintf(PINS_ROOT "/%s/" HOST_PINS, pins_id());
    return access(directory, F_OK) == 0 ? 0 : run_under_lock(HELPER_COMMAND_ATTACH, lock, error);
}
