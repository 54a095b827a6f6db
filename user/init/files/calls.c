/* Which calls on files go to the broker. Without a broker they all run, and Landlock judges them.
 */
#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>

#include "init/files/handlers.h"
#include "init/files/lookup.h"

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

/* An older call, as the arguments that it would give to the newest of its kind. */
struct older_form {
    call_handler *handler;
    uint64_t arguments[6];
};

/* In an older_form: the older call's own argument. Any other value stands for itself. */
#define OWN(index) (UINT64_C(0x4000000000000000) + (index))
#define CWD ((uint64_t)AT_FDCWD)

static long translate(struct caller *caller)
{
    const struct older_form *form = caller->rule->data;
    struct seccomp_data given = caller->call.data;
    for (size_t i = 0; i < ARRAY_SIZE(form->arguments); i++) {
        uint64_t index = form->arguments[i] - OWN(0);
        caller->call.data.args[i] =
            index < ARRAY_SIZE(given.args) ? given.args[index] : form->arguments[i];
    }
    return form->handler(caller);
}

#define AS(function, ...) .data = (&(const struct older_form){function, {__VA_ARGS__}})
#define OLDER(name, ...) CALL(name, translate, AS(__VA_ARGS__))

/* The flags are in a register, so the filter lets through O_PATH and, where it may, reading. */
#define OPEN_WITH(name, index, flag, function, ...)                                                \
    CALL(name, function, .tests = {ARG_MASKED(index, O_PATH | (flag), flag)}, __VA_ARGS__)
#define OPENS(name, index, ...)                                                                    \
    OPEN_WITH(name, index, 0, __VA_ARGS__, .when = WHEN_READS),                                    \
        OPEN_WITH(name, index, O_WRONLY, __VA_ARGS__, .unless = WHEN_READS),                       \
        OPEN_WITH(name, index, O_RDWR, __VA_ARGS__, .unless = WHEN_READS),                         \
        OPEN_WITH(name, index, O_CREAT, __VA_ARGS__, .unless = WHEN_READS),                        \
        OPEN_WITH(name, index, O_TRUNC, __VA_ARGS__, .unless = WHEN_READS)

#define XATTRS(name)                                                                               \
    OLDER(name, handle_##name, OWN(0), XATTR_OF_PATH, OWN(1), OWN(2), OWN(3), OWN(4)),             \
        OLDER(l##name, handle_##name, OWN(0), XATTR_OF_SYMLINK, OWN(1), OWN(2), OWN(3), OWN(4)),   \
        OLDER(f##name, handle_##name, OWN(0), XATTR_OF_DESCRIPTOR, OWN(1), OWN(2), OWN(3), OWN(4))

#define IOCTL(request, function, ...)                                                              \
    CALL(ioctl, function, .tests = {ARG_IS(1, request)}, __VA_ARGS__)
/* By type and number, whatever the size. */
#define OTHER_ATTRIBUTE(type, number)                                                              \
    CALL(ioctl, handle_other_attribute, .tests = {ARG_MASKED(1, 0xffff, (type) << 8 | (number))})

static const struct call_rule rules[] = {
    OPENS(openat, 2, handle_openat), CALL(openat2, handle_openat2), CALL(mkdirat, handle_mkdirat),
    CALL(mknodat, handle_mknodat), CALL(symlinkat, handle_symlinkat),
    CALL(unlinkat, handle_unlinkat), CALL(renameat2, handle_renameat2), CALL(linkat, handle_linkat),
    CALL(fchmodat2, handle_fchmodat2), CALL(fchownat, handle_fchownat),
    CALL(utimensat, handle_utimensat), CALL(execveat, handle_execveat),
    CALL(inotify_add_watch, handle_inotify_add_watch),
    OLDER(fchmodat, handle_fchmodat2, OWN(0), OWN(1), OWN(2)),
    OLDER(fchmod, handle_fchmodat2, OWN(0), LOOKUP_NO_PATH, OWN(1)),
    OLDER(fchown, handle_fchownat, OWN(0), LOOKUP_NO_PATH, OWN(1), OWN(2)),
    OLDER(truncate, handle_truncate, CWD, OWN(0), OWN(1)),
    OLDER(execve, handle_execveat, CWD, OWN(0)), XATTRS(setxattr), XATTRS(removexattr),
    XATTRS(getxattr),
#ifdef SYS_renameat
    OLDER(renameat, handle_renameat2, OWN(0), OWN(1), OWN(2), OWN(3)),
#endif
#ifdef SYS_open
    OPENS(open, 1, translate, AS(handle_openat, CWD, OWN(0), OWN(1), OWN(2))),
    OLDER(creat, handle_openat, CWD, OWN(0), O_CREAT | O_WRONLY | O_TRUNC, OWN(1)),
    OLDER(mkdir, handle_mkdirat, CWD, OWN(0), OWN(1)),
    OLDER(mknod, handle_mknodat, CWD, OWN(0), OWN(1), OWN(2)),
    OLDER(symlink, handle_symlinkat, OWN(0), CWD, OWN(1)),
    OLDER(unlink, handle_unlinkat, CWD, OWN(0)),
    OLDER(rmdir, handle_unlinkat, CWD, OWN(0), AT_REMOVEDIR),
    OLDER(rename, handle_renameat2, CWD, OWN(0), CWD, OWN(1)),
    OLDER(link, handle_linkat, CWD, OWN(0), CWD, OWN(1)),
    OLDER(chmod, handle_fchmodat2, CWD, OWN(0), OWN(1)),
    OLDER(chown, handle_fchownat, CWD, OWN(0), OWN(1), OWN(2)),
    OLDER(lchown, handle_fchownat, CWD, OWN(0), OWN(1), OWN(2), AT_SYMLINK_NOFOLLOW),
    OLDER(utime, handle_utime, CWD, OWN(0), OWN(1)),
    OLDER(utimes, handle_futimesat, CWD, OWN(0), OWN(1)), CALL(futimesat, handle_futimesat),
    /* It opens a library with no call that the broker could serve. */
    CALL(uselib, NULL, .error = ENOSYS),
#endif
    /* A task's own ruleset would not bind the broker, and the task must not believe that it does.
     */
    CALL(landlock_create_ruleset, NULL, .error = EOPNOTSUPP, .unless = WHEN_NO_BROKER),
    /* Its marks would show the names in any directory. Programs fall back to inotify. */
    CALL(fanotify_init, NULL, .error = EPERM),
    IOCTL(TIOCGPTPEER, handle_terminal_peer, .unless = WHEN_READS),
    IOCTL(FS_IOC_SETFLAGS, handle_set_flags), IOCTL(FS_IOC_FSSETXATTR, handle_set_flags),
    OTHER_ATTRIBUTE('f', 4),   /* EXT4_IOC_SETVERSION */
    OTHER_ATTRIBUTE('f', 9),   /* EXT4_IOC_MIGRATE */
    OTHER_ATTRIBUTE('f', 19),  /* FS_IOC_SET_ENCRYPTION_POLICY */
    OTHER_ATTRIBUTE('f', 133), /* FS_IOC_ENABLE_VERITY */
    OTHER_ATTRIBUTE('v', 2),   /* FS_IOC_SETVERSION */
    OTHER_ATTRIBUTE('r', 17),  /* FAT_IOCTL_SET_ATTRIBUTES */
    OTHER_ATTRIBUTE(0x94, 26), /* BTRFS_IOC_SUBVOL_SETFLAGS */
    OTHER_ATTRIBUTE(0x94, 37), /* BTRFS_IOC_SET_RECEIVED_SUBVOL */
};

const struct call_table file_calls = {rules, ARRAY_SIZE(rules)};
