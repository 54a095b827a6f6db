#include "init/ruleset.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/tree.h"
#include "engine/landlock/abi.h"
#include "init/view.h"
#include "policy/file_verdict.h"

#define ACCESS_READ                                                                                \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_CHANGE (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)
#define ACCESS_WRITE                                                                               \
    (ACCESS_READ | ACCESS_CHANGE | LANDLOCK_ACCESS_FS_REMOVE_DIR |                                 \
     LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |  \
     LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM |   \
     LANDLOCK_ACCESS_FS_REFER)
#define ACCESS_NEVER (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)
#define ACCESS_OF_FILES (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | ACCESS_CHANGE)

static uint64_t handled_access(int abi)
{
    return ((ACCESS_WRITE | ACCESS_NEVER) & ~(abi < ABI_TRUNCATE ? ACCESS_TRUNCATE : 0)) |
           (abi < ABI_UNIX_PATHS ? 0 : ACCESS_RESOLVE_UNIX);
}

static int allow(const struct init *sandbox, int fd, uint64_t access)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    struct landlock_path_beneath_attr rule = {
        .allowed_access = access & handled_access(sandbox->options.abi) &
                          (S_ISDIR(status.st_mode) ? UINT64_MAX : ACCESS_OF_FILES),
        .parent_fd = fd,
    };
    return (int)syscall(SYS_landlock_add_rule, sandbox->ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule,
                        0);
}

static int allow_path(const struct init *sandbox, int directory, const char *path, uint64_t access,
                      struct error *error)
{
    AUTO_CLOSE int fd = tree_open(directory, path, O_PATH, 0);
    if (fd < 0 ? !view_is_out_of_reach(errno) : allow(sandbox, fd, access) < 0)
        return error_errno(error, "cannot grant %s", path);
    return 0;
}

static uint64_t access_of(const struct policy *policy, const struct grant *grant)
{
    /* A read-only mount does not stop writes to a device, so deny-write is applied here. */
    if ((grant->effects & FILE_DEVICE_WRITE) &&
        file_check(policy, FILE_OP_WRITE,
                   &(struct file_facts){.path = grant->path, .type = FILE_TYPE_DEVICE})
            .error)
        return ACCESS_READ;
    return grant->effects & (FILE_WRITE | FILE_DEVICE_WRITE) ? ACCESS_WRITE : ACCESS_READ;
}

/* For /dev/stdout and its like. Pipes and sockets need no rule, and take none. */
static void allow_streams(const struct init *sandbox, const struct streams *streams)
{
    for (size_t i = 0; i < streams->count; i++) {
        int fd = streams->fds[i];
        int flags = fcntl(fd, F_GETFL);
        if (flags < 0 || (flags & O_PATH))
            continue;
        (void)allow(sandbox, fd,
                    ((flags & O_ACCMODE) != O_WRONLY ? LANDLOCK_ACCESS_FS_READ_FILE : 0) |
                        ((flags & O_ACCMODE) != O_RDONLY ? ACCESS_CHANGE : 0));
    }
}

static int allow_own_places(const struct init *sandbox, struct error *error)
{
    static const struct {
        const char *path;
        uint64_t access;
    } places[] = {
        {"/proc", ACCESS_READ | ACCESS_CHANGE},
        {"/dev", LANDLOCK_ACCESS_FS_READ_DIR},
        {"/dev/pts", ACCESS_READ | ACCESS_CHANGE},
        {"/dev/mqueue", ACCESS_WRITE},
        {STORE_QUEUES, ACCESS_WRITE},
    };
    int result = 0;
    for (size_t i = 0; result == 0 && i < ARRAY_SIZE(places); i++)
        result = allow_path(sandbox, sandbox->store, places[i].path, places[i].access, error);
    VECTOR_FOR_EACH (temp, &sandbox->host_temps)
        if (result == 0)
            result = allow_path(sandbox, AT_FDCWD, temp->path, ACCESS_WRITE, error);
    return result;
}

int ruleset_build(struct init *sandbox, struct error *error)
{
    int abi = sandbox->options.abi;
    struct ruleset_attributes handled = {
        .files = handled_access(abi),
        .scopes = abi < ABI_SCOPES ? 0 : SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS,
    };
    sandbox->ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    if (sandbox->ruleset < 0)
        return error_errno(error, "cannot make a Landlock ruleset");
    int result = allow_own_places(sandbox, error);
    VECTOR_FOR_EACH (grant, &sandbox->layout.grants)
        if (result == 0)
            result = allow_path(sandbox, AT_FDCWD, grant->path,
                                access_of(sandbox->options.policy, grant), error);
    return result;
}

int ruleset_enforce(const struct init *sandbox, const struct streams *streams, struct error *error)
{
    allow_streams(sandbox, streams);
    if (syscall(SYS_landlock_restrict_self, sandbox->ruleset, 0) < 0)
        return error_errno(error, "cannot apply the Landlock ruleset");
    /* No policy allows this, and without Landlock the answer would be EPERM. */
    if (mknodat(sandbox->store, "canary", S_IFBLK, 0) == 0 || errno != EACCES)
        return error_set(error, ENOTSUP, "Landlock took the ruleset, but does not enforce it");
    return 0;
}
