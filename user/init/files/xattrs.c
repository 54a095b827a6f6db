/* Extended attributes, which include ACLs. */
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>

#include "base/text.h"
#include "init/files/check.h"
#include "init/files/descriptor.h"
#include "init/files/handlers.h"

enum {
    TARGET,
    KIND,
    NAME,
    VALUE,
    SIZE,
    FLAGS,
};

struct xattr {
    struct lookup file;
    char name[XATTR_NAME_MAX + 1];
    char *value;
};

static void xattr_free(struct xattr *xattr)
{
    lookup_free(&xattr->file);
    free(xattr->value);
}

#define AUTO_XATTR AUTO(xattr_free)

static int read_name(const struct caller *caller, struct xattr *out)
{
    int result =
        caller_read_text(caller, caller_argument(caller, NAME), out->name, sizeof(out->name));
    return result == -ENAMETOOLONG || (result == 0 && !*out->name) ? -ERANGE : result;
}

static int find(const struct caller *caller, struct xattr *out)
{
    uint64_t kind = caller_argument(caller, KIND);
    if (kind == XATTR_OF_DESCRIPTOR)
        return lookup_argument(caller, caller_int(caller, TARGET), LOOKUP_NO_PATH, 0, &out->file);
    return lookup_argument(caller, AT_FDCWD, caller_argument(caller, TARGET),
                           kind == XATTR_OF_PATH ? LOOKUP_FOLLOW : 0, &out->file);
}

static int find_for_change(const struct caller *caller, struct xattr *out)
{
    int result = find(caller, out);
    bool is_security = text_starts_with(out->name, "security.");
    return result < 0 ? result
                      : check_attribute(caller, &out->file,
                                        is_security ? ATTRIBUTE_FORBIDDEN : ATTRIBUTE_ANY);
}

long handle_setxattr(struct caller *caller)
{
    AUTO_XATTR struct xattr xattr = {.file = LOOKUP_INIT};
    size_t size = caller_argument(caller, SIZE);
    int flags = caller_int(caller, FLAGS);
    int result = flags & ~(XATTR_CREATE | XATTR_REPLACE) ? -EINVAL : read_name(caller, &xattr);
    if (result < 0 || size > XATTR_SIZE_MAX)
        return result < 0 ? result : -E2BIG;
    xattr.value = xcalloc(size + 1, 1);
    if ((result = caller_read(caller, caller_argument(caller, VALUE), xattr.value, size)) < 0 ||
        (result = find_for_change(caller, &xattr)) < 0)
        return result;
    return result_of(
        setxattr(descriptor_link(xattr.file.object).text, xattr.name, xattr.value, size, flags));
}

long handle_removexattr(struct caller *caller)
{
    AUTO_XATTR struct xattr xattr = {.file = LOOKUP_INIT};
    int result = read_name(caller, &xattr);
    if (result < 0 || (result = find_for_change(caller, &xattr)) < 0)
        return result;
    return result_of(removexattr(descriptor_link(xattr.file.object).text, xattr.name));
}

/* user.* attributes count as content. The others are like the mode, which stat(2) shows anyway. */
long handle_getxattr(struct caller *caller)
{
    AUTO_XATTR struct xattr xattr = {.file = LOOKUP_INIT};
    int result = read_name(caller, &xattr);
    if (result < 0 || (result = find(caller, &xattr)) < 0 ||
        (text_starts_with(xattr.name, "user.") &&
         (result = check_file(caller, OP_READ, &xattr.file)) < 0))
        return result;
    size_t room = caller_argument(caller, SIZE);
    room = room < XATTR_SIZE_MAX ? room : XATTR_SIZE_MAX;
    xattr.value = xcalloc(room + 1, 1);
    ssize_t size = getxattr(descriptor_link(xattr.file.object).text, xattr.name, xattr.value, room);
    if (size < 0 || !room)
        return result_of(size);
    result = caller_write(caller, caller_argument(caller, VALUE), xattr.value, (size_t)size);
    return result < 0 ? result : size;
}
