#include "sandbox/last_report.h"

#include <fcntl.h>

#include "base/account.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/name.h"
#include "base/tree.h"

enum {
    MAX_REPORT_BYTES = 1 << 20
};

/* Gives -1 on failure. Below the home or XDG_STATE_HOME it follows no symlink. */
static int open_folder(const struct account *caller, bool makes)
{
    const char *state = caller->is_self ? getenv("XDG_STATE_HOME") : NULL;
    const char *home = caller->is_self ? getenv("HOME") : NULL;
    bool has_state = state && *state == '/';
    const char *base = has_state ? state : home && *home == '/' ? home : caller->home;
    const char *rest = has_state ? "bpfsbx/reports" : ".local/state/bpfsbx/reports";
    if (!base)
        return -1;
    AUTO_CLOSE int top = open(base, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top < 0 && makes)
        top = tree_make(AT_FDCWD, base, 0700);
    return makes ? tree_make(top, rest, 0700) : tree_open(top, rest, O_PATH | O_DIRECTORY, 0);
}

/* Removes the old one, and gives it open for reading, or else a new one for writing. Or -1. */
static int replace(const char *name, bool makes)
{
    AUTO(account_free) struct account caller = {0};
    struct error ignored;
    if (!name_is_valid(name) || account_of_caller(&caller, &ignored) < 0)
        return -1;
    AUTO_CLOSE int folder =
        account_assume(&caller, &ignored) < 0 ? -1 : open_folder(&caller, makes);
    int fd = -1;
    if (folder >= 0) {
        if (!makes)
            fd = tree_open(folder, name, O_RDONLY | O_NONBLOCK, 0);
        (void)unlinkat(folder, name, 0);
        if (makes)
            fd = tree_open(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    }
    account_resume(&caller);
    return fd;
}

void last_report_keep(const char *name, const struct buffer *text)
{
    AUTO_CLOSE int fd = replace(name, true);
    if (fd >= 0)
        (void)file_write_all(fd, text->data, text->length);
}

bool last_report_take(const char *name, struct buffer *out)
{
    AUTO_CLOSE int fd = replace(name, false);
    return fd >= 0 && file_read_fd(fd, MAX_REPORT_BYTES, out) == 0;
}
