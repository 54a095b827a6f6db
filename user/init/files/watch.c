/* A watch shows the names in a directory, so it needs the right to read. Landlock ignores it. */
#include <fcntl.h>
#include <sys/inotify.h>

#include "init/files/check.h"
#include "init/files/descriptor.h"
#include "init/files/handlers.h"

long handle_inotify_add_watch(struct caller *caller)
{
    uint32_t mask = (uint32_t)caller_argument(caller, 2);
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    int result = lookup_argument(caller, AT_FDCWD, caller_argument(caller, 1),
                                 mask & IN_DONT_FOLLOW ? 0 : LOOKUP_FOLLOW, &file);
    if (result < 0 || (result = check_file(caller, OP_READ, &file)) < 0)
        return result;
    /* The task's inotify instance is out of reach, so it can still swap the path: a named gap. */
    if (!caller_mode(caller)->can_copy_fds)
        return CALLER_CONTINUE;
    AUTO_CLOSE int instance = caller_copy_fd(caller, caller_int(caller, 0));
    if (instance < 0)
        return instance;
    return result_of(inotify_add_watch(instance, descriptor_link(file.object).text,
                                       mask & ~(uint32_t)IN_DONT_FOLLOW));
}
