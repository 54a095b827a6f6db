/* The calls that make, remove and move names. Each acts in the directory that was judged. */
#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "engine/landlock/coverage.h"
#include "init/files/check.h"
#include "init/files/descriptor.h"
#include "init/files/git_config.h"
#include "init/files/handlers.h"
#include "init/files/name_lock.h"
#include "init/files/own.h"

#define AUTO_NAME_LOCK AUTO(name_unlock)

/* For a descriptor at this index, with the path after it. */
static int find_place(const struct caller *caller, unsigned index, struct lookup *out)
{
    return lookup_argument(caller, caller_int(caller, index), caller_argument(caller, index + 1),
                           LOOKUP_PARENT | LOOKUP_LATER, out);
}

/* With the name locked. Only a directory may be named with a slash after it. */
static int require_absent(struct lookup *place, mode_t type)
{
    int result = lookup_last(place);
    if (result < 0 || place->object >= 0)
        return result < 0 ? result : -EEXIST;
    return !S_ISDIR(type) && text_ends_with(place->name, "/") ? -ENOENT : 0;
}

/* Landlock's rule has stayed with the old directory, and its refusals are not logged. */
static void warn_of_new_grant(const struct caller *caller, const struct lookup *place)
{
    const struct policy *policy = caller_policy(caller);
    if (caller_mode(caller)->brokers_reads || place->is_unreachable)
        return;
    AUTO_FREE char *parent = path_parent(place->path);
    if (coverage_granted_at(policy, parent) & (FILE_READ | FILE_SHARED) ||
        !(coverage_granted_at(policy, place->path) & FILE_READ))
        return;
    report("%s was made anew, so the command can no longer read in it; --explain keeps it readable",
           place->path);
}

struct new_entry {
    mode_t type;
    mode_t permissions;
    dev_t device;
    const char *target; /* a symlink's */
};

static long make_entry(const struct caller *caller, unsigned index, struct new_entry entry)
{
    AUTO_LOOKUP struct lookup place = LOOKUP_INIT;
    int result = find_place(caller, index, &place);
    if (result < 0)
        return result;
    if (!S_ISLNK(entry.type))
        caller_adopt_umask(caller);
    AUTO_NAME_LOCK struct name_lock lock = name_lock(&place, NULL);
    if ((result = require_absent(&place, entry.type)) < 0 ||
        (result = check_create(caller, &place, entry.type)) < 0)
        return result;
    AUTO(own_end) bool is_locked = own_begin(&place, NULL);
    if (S_ISDIR(entry.type))
        result = mkdirat(place.parent, place.name, entry.permissions);
    else if (S_ISLNK(entry.type))
        result = symlinkat(entry.target, place.parent, place.name);
    else
        result = mknodat(place.parent, place.name, entry.type | entry.permissions, entry.device);
    if (result < 0)
        return -errno;
    own_note_created(caller, &place, -1);
    if (S_ISDIR(entry.type))
        warn_of_new_grant(caller, &place);
    return 0;
}

long handle_mkdirat(struct caller *caller)
{
    mode_t mode = (mode_t)caller_argument(caller, 2);
    return make_entry(caller, 0, (struct new_entry){S_IFDIR, .permissions = mode & ALLPERMS});
}

long handle_mknodat(struct caller *caller)
{
    mode_t mode = (mode_t)caller_argument(caller, 2);
    mode_t type = mode & S_IFMT ? mode & S_IFMT : S_IFREG;
    if (!S_ISREG(type) && !S_ISFIFO(type) && !S_ISSOCK(type) && !S_ISCHR(type) && !S_ISBLK(type))
        return S_ISDIR(type) ? -EPERM : -EINVAL;
    return make_entry(caller, 0,
                      (struct new_entry){type, .permissions = mode & ALLPERMS,
                                         .device = (uint32_t)caller_argument(caller, 3)});
}

long handle_symlinkat(struct caller *caller)
{
    char target[PATH_MAX];
    int result = caller_read_text(caller, caller_argument(caller, 0), target, sizeof(target));
    if (result < 0 || !*target)
        return result < 0 ? result : -ENOENT;
    return make_entry(caller, 1, (struct new_entry){S_IFLNK, .target = target});
}

long handle_unlinkat(struct caller *caller)
{
    int flags = caller_int(caller, 2);
    AUTO_LOOKUP struct lookup file = LOOKUP_INIT;
    int result = flags & ~AT_REMOVEDIR ? -EINVAL : find_place(caller, 0, &file);
    if (result < 0)
        return result;
    /* These always fail, each with its own errno. */
    if (lookup_ends_in_dots(&file))
        return result_of(unlinkat(file.parent, file.name, flags));
    AUTO_NAME_LOCK struct name_lock lock = name_lock(&file, NULL);
    if ((result = lookup_last(&file)) < 0 || file.object < 0)
        return result < 0 ? result : -ENOENT;
    if (!flags && git_config_release(&file)) {
        check_note_change(caller, OP_REMOVE, file.path, NULL);
        return 0;
    }
    if ((result = check_file(caller, OP_REMOVE, &file)) < 0)
        return result;
    AUTO(own_end) bool is_locked = own_begin(&file, NULL);
    if (unlinkat(file.parent, file.name, flags) < 0)
        return -errno;
    own_note_removed(&file);
    return 0;
}

/* With both names locked. Gives what the kernel would say before any security check. */
static int find_ends(struct lookup *from, struct lookup *to, unsigned flags)
{
    int result = lookup_last(from);
    if (result == 0 && from->object < 0)
        result = -ENOENT;
    /* Both directories are searched before either name is. */
    int of_target = lookup_last(to);
    if (result == 0 || of_target == -EACCES)
        result = of_target;
    if (result == 0) {
        if (flags & RENAME_NOREPLACE && to->object >= 0)
            result = -EEXIST;
        else if (flags & RENAME_EXCHANGE && to->object < 0)
            result = -ENOENT;
    }
    return result < 0 && !descriptors_share_mount(from->parent, to->parent) ? -EXDEV : result;
}

static long move(const struct caller *caller, const struct lookup *from, const struct lookup *to,
                 unsigned flags)
{
    AUTO(own_end) bool is_locked = own_begin(from, to);
    if (renameat2(from->parent, from->name, to->parent, to->name, flags) < 0)
        return -errno;
    /* Between two links to one file, rename(2) does nothing. */
    if (to->object >= 0 && is_same_file(&from->status, &to->status))
        return 0;
    own_note_moved(caller, from, to);
    if (flags & RENAME_EXCHANGE)
        own_note_moved(caller, to, from);
    else
        own_note_removed(to);
    return 0;
}

long handle_renameat2(struct caller *caller)
{
    unsigned flags = (unsigned)caller_int(caller, 4);
    if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE | RENAME_WHITEOUT) ||
        (flags & RENAME_EXCHANGE && flags != RENAME_EXCHANGE))
        return -EINVAL;
    AUTO_LOOKUP struct lookup from = LOOKUP_INIT;
    AUTO_LOOKUP struct lookup to = LOOKUP_INIT;
    int result = find_place(caller, 0, &from);
    if (result < 0)
        return result;
    /* The kernel needs to search the source's directory before it looks at the other path. */
    if ((result = find_place(caller, 2, &to)) < 0)
        return lookup_last(&from) == -EACCES ? -EACCES : result;
    if (lookup_ends_in_dots(&from) || lookup_ends_in_dots(&to))
        return result_of(renameat2(from.parent, from.name, to.parent, to.name, flags));
    AUTO_NAME_LOCK struct name_lock lock = name_lock(&from, &to);
    if ((result = find_ends(&from, &to, flags)) < 0)
        return result;
    if (!flags && (result = git_config_commit(caller, &from, &to)) != GIT_CONFIG_UNHANDLED)
        return result;
    result = check_rename(caller, &from, &to, flags);
    return result < 0 ? result : move(caller, &from, &to, flags);
}

static long add_link(const struct caller *caller, const struct lookup *from,
                     const struct lookup *to)
{
    bool counts = S_ISREG(from->status.st_mode) && from->status.st_nlink &&
                  !own_has_other_links(caller->sandbox, from);
    AUTO(own_end) bool is_locked = own_begin(to, NULL);
    if (counts)
        own_count_link(from, 1);
    long result = result_of(linkat(AT_FDCWD, descriptor_link(from->object).text, to->parent,
                                   to->name, AT_SYMLINK_FOLLOW));
    if (result == 0)
        own_note_linked(caller, from, to);
    else if (counts)
        own_count_link(from, -1);
    return result;
}

long handle_linkat(struct caller *caller)
{
    int flags = caller_int(caller, 4);
    if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    AUTO_LOOKUP struct lookup from = LOOKUP_INIT;
    AUTO_LOOKUP struct lookup to = LOOKUP_INIT;
    unsigned how = lookup_flags_of(flags | (flags & AT_SYMLINK_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW));
    int result =
        lookup_argument(caller, caller_int(caller, 0), caller_argument(caller, 1), how, &from);
    if (result < 0 || (result = find_place(caller, 2, &to)) < 0)
        return result;
    AUTO_NAME_LOCK struct name_lock lock = name_lock(&to, NULL);
    if ((result = require_absent(&to, S_IFREG)) < 0 ||
        (result = check_link(caller, &from, &to)) < 0)
        return result;
    return add_link(caller, &from, &to);
}
