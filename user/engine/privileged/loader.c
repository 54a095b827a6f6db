#include "engine/privileged/loader.h"

#include "base/cleanup.h"
#include "engine/helper/program.h"
#include "engine/privileged/pins.h"

int loader_load(struct error *error)
{
    return helper_program_run(HELPER_COMMAND_LOAD, pins_id(), NULL, error);
}

int loader_attach_to_host(struct error *error)
{
    AUTO_FREE char *directory = xasprintf(PINS_ROOT "/%s/" HOST_PINS, pins_id());
    if (access(directory, F_OK) == 0)
        return 0;
    return helper_program_run(HELPER_COMMAND_ATTACH, pins_id(), NULL, error);
}
