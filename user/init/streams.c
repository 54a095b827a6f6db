#include "init/streams.h"

#include <fcntl.h>

#include "init/files/held.h"
#include "init/network/network.h"

int streams_admit(const struct init *sandbox, const struct streams *streams, struct error *error)
{
    for (size_t i = 0; i < streams->count; i++) {
        int fd = streams->fds[i];
        int number = streams->numbers[i];
        struct stat status;
        if (fstat(fd, &status) < 0)
            return error_errno(error, "cannot examine descriptor %d", number);
        if (S_ISDIR(status.st_mode) && landlock_has_private_temp(&sandbox->options.mode))
            return error_set(error, EINVAL,
                             "descriptor %d is a directory, which leads past the sandbox's mounts; "
                             "add --explain, which has the broker judge every path",
                             number);
        int result = network_check_inherited(sandbox, fd, number, error);
        if (result < 0)
            return result;
        if (!S_ISDIR(status.st_mode) && !S_ISSOCK(status.st_mode))
            held_note_inherited(sandbox, fd, streams->loan);
    }
    return 0;
}
