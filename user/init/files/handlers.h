/* The handlers of calls on files. Each takes the arguments of the newest call of its kind. */
#pragma once

#include <errno.h>

#include "init/caller.h"

/* open.c */
call_handler handle_openat, handle_openat2;

/* terminals.c */
call_handler handle_terminal_peer;

/* names.c */
call_handler handle_mkdirat, handle_mknodat, handle_symlinkat, handle_unlinkat, handle_renameat2,
    handle_linkat;

/* attributes.c. The calls that name a descriptor come with LOOKUP_NO_PATH. */
call_handler handle_fchmodat2, handle_fchownat, handle_utimensat, handle_futimesat, handle_utime,
    handle_truncate, handle_set_flags, handle_other_attribute;

/* xattrs.c. The second argument is one of these, and the call's own follow it. */
enum xattr_target {
    XATTR_OF_PATH,
    XATTR_OF_SYMLINK,
    XATTR_OF_DESCRIPTOR,
};
call_handler handle_setxattr, handle_removexattr, handle_getxattr;

/* exec.c and watch.c */
call_handler handle_execveat, handle_inotify_add_watch;

/* For a call that gives -1 and errno. */
static inline long result_of(long result)
{
    return result < 0 ? -errno : result;
}
