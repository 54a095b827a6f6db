#include "snapshot/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    FIRST_AFTER_MS = 1000,
    EVERY_MS = 100,
};

struct progress progress_begin(int fd)
{
    return (struct progress){.fd = fd, .due_ms = isatty(fd) ? clock_now_ms() + FIRST_AFTER_MS : 0};
}

void progress_add(struct progress *progress, uint64_t files, uint64_t copied_bytes)
{
    progress->files += files;
    progress->copied_bytes += copied_bytes;
    if (!progress->due_ms || clock_until(progress->due_ms))
        return;
    progress->due_ms = clock_now_ms() + EVERY_MS;
    progress->is_shown = true;
    (void)dprintf(progress->fd,
                  "\rbpfsbx: reading the workspace: %" PRIu64 " files, %" PRIu64 " MB copied",
                  progress->files, progress->copied_bytes / 1000000);
}

void progress_end(struct progress *progress)
{
    if (progress->is_shown)
        (void)dprintf(progress->fd, "\r\033[K");
    *progress = (struct progress){0};
}
