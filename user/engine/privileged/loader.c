#include "engine/privileged/loader.h"

#include "base/cleanup.h"
#include "engine/helper/program.h"
#include "engine/privileged/pins.h"

int loader_load(bool with_scopes, struct error *error)
{
    return helper_program_run(with_scopes ? HELPER_COMMAND_LOAD_WITH_SCOPES : HELPER_COMMAND_LOAD,
                              pins_id(), NULL, error);
}

int loader_attach_to_host(struct error *error)
{
    AUTO_FREE char *directory = xasprintf(PINS_ROOT "/%s/" HOST_PINS, pins_id());
    if (access(directory, F_OK) == 0)
        return 0;
    return helper_program_run(HELPER_COMMAND_ATTACH, pins_id(), NULL, error);
}
