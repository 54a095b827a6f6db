#include "init/ruleset.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/tree.h"
#include "engine/landlock/abi.h"
#include "policy/file_verdict.h"

#define ACCESS_LIST LANDLOCK_ACCESS_FS_READ_DIR
#define ACCESS_READ (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | ACCESS_LIST)
#define ACCESS_CHANGE (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)
#define ACCESS_REMOVE (LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE)
#define ACCESS_WRITE                                                                               \
    (ACCESS_READ | ACCESS_CHANGE | ACCESS_REMOVE | LANDLOCK_ACCESS_FS_MAKE_DIR |                   \
     LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO |   \
     LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER)
#define ACCESS_NEVER (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)
#define ACCESS_OF_FILES (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | ACCESS_CHANGE)

struct domains {
    const struct init *sandbox;
    const struct landlock_mode *mode;
    int broker;   /* init's ruleset */
    int commands; /* theirs */
};

static uint64_t handled_access(int abi)
{
    return (ACCESS_WRITE | ACCESS_NEVER) & ~(abi < ABI_TRUNCATE ? ACCESS_TRUNCATE : 0);
}

/* 0 if it cannot be told, which gets no rights of a directory. */
static mode_t type_of(int fd)
{
    struct stat status;
    return fd < 0 || fstat(fd, &status) < 0 ? 0 : status.st_mode & S_IFMT;
}

/* Gives -1 and errno on failure. */
static int allow(const struct domains *domains, int ruleset, int fd, mode_t type, uint64_t access)
{
    struct landlock_path_beneath_attr rule = {
        .allowed_access = access & handled_access(domains->mode->abi) &
                          (S_ISDIR(type) ? UINT64_MAX : ACCESS_OF_FILES),
        .parent_fd = fd,
    };
    if (!rule.allowed_access)
        return 0;
    return (int)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* 9p makes a new inode for a name that no one holds open, and a rule stays on the old one. */
static void close_unless_on_9p(int *fd)
{
    struct statfs system;
    if (*fd >= 0 && (fstatfs(*fd, &system) < 0 || system.f_type != V9FS_MAGIC))
        close_fd(fd);
}

/* The nearest directory above the path that exists. */
static int open_above(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    int fd = tree_open(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
    return fd < 0 && strcmp(parent, "/") != 0 ? open_above(parent) : fd;
}

/* All that the rule could let a task do. The broker narrows it. */
static uint64_t access_of(const struct file_rule *rule)
{
    uint32_t effects = rule->effects;
    return (effects & (FILE_WRITE | FILE_SHARED) ? ACCESS_WRITE : 0) |
           (effects & (FILE_READ | FILE_READ_PUBLIC | FILE_DEVICE_READ) ? ACCESS_READ : 0) |
           (effects & FILE_DEVICE_WRITE ? ACCESS_CHANGE : 0) |
           (effects & FILE_LIST ? ACCESS_LIST : 0);
}

/* What the commands get of a rule that Landlock must judge alone, on an object that exists. */
static uint64_t unbrokered_access(const struct domains *domains, const struct file_rule *rule)
{
    const char *path = rule->pattern.path;
    if (rule->pattern.name)
        return 0;
    /* A right covers all beneath, and these hold what is not the task's. */
    if (rule->effects & FILE_LIST && !(rule->effects & FILE_READ)) {
        if (!strcmp(path, "/"))
            return 0;
        bool is_of_devices = !strcmp(path, "/dev/pts") || !strcmp(path, "/dev/mqueue");
        if (is_of_devices || !landlock_has_private_temp(domains->mode))
            return ACCESS_LIST;
    }
    return access_of(rule) & (domains->mode->has_broker ? ACCESS_READ : ACCESS_WRITE);
}

/*
 * Landlock holds a rule on an inode, and the policy on a name. Where a name can get a new inode
 * while the sandbox runs, the broker's rule goes on the directory above.
 */
static bool can_be_replaced(const struct policy *policy, const struct file_rule *rule, mode_t type)
{
    if (!type)
        return !rule->origin.is_base || rule->effects & (FILE_READ | FILE_WRITE);
    if (!S_ISDIR(type))
        return !S_ISCHR(type);
    return !rule->origin.is_base && !rule->pattern.name &&
           !(policy->workspace && !strcmp(rule->pattern.path, policy->workspace));
}

static int add_rule(const struct domains *domains, const struct file_rule *rule)
{
    const struct landlock_mode *mode = domains->mode;
    uint64_t access = access_of(rule);
    if (!access)
        return 0;
    AUTO(close_unless_on_9p) int named = tree_open(AT_FDCWD, rule->pattern.path, O_PATH, 0);
    AUTO(close_unless_on_9p) int above = -1;
    mode_t type = type_of(named);
    if (can_be_replaced(&domains->sandbox->rules->policy, rule, type))
        above = open_above(rule->pattern.path);
    int widest = above < 0 ? named : above;
    if (widest >= 0 &&
        allow(domains, domains->broker, widest, above < 0 ? type : S_IFDIR, access) < 0)
        return -1;
    /* Only execve(2) rests on this: the broker checks it first, but cannot make it. */
    bool is_brokered = mode->has_broker && mode->brokers_reads;
    uint64_t of_commands = is_brokered ? access & ACCESS_READ : unbrokered_access(domains, rule);
    if (named >= 0)
        return allow(domains, domains->commands, named, type, of_commands);
    return is_brokered && above >= 0
               ? allow(domains, domains->commands, above, S_IFDIR, of_commands)
               : 0;
}

static void allow_directory(const struct domains *domains, int ruleset, const char *path,
                            uint64_t access)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    (void)allow(domains, ruleset, fd, S_IFDIR, access);
}

/* What no rule of the policy names. A failure here only leaves a domain tighter. */
static void add_own_places(const struct domains *domains, const struct streams *streams)
{
    const struct landlock_mode *mode = domains->mode;
    uint64_t of_commands = mode->has_broker ? ACCESS_READ : ACCESS_WRITE;
    allow_directory(domains, domains->broker, "/proc", ACCESS_READ | ACCESS_CHANGE);
    (void)allow(domains, domains->broker, INIT_TEMP, S_IFDIR, ACCESS_LIST | ACCESS_REMOVE);
    (void)allow(domains, domains->broker, domains->sandbox->queues, S_IFDIR, ACCESS_WRITE);
    (void)allow(domains, domains->commands, domains->sandbox->queues, S_IFDIR, ACCESS_WRITE);
    /* For TIOCGPTPEER, which opens the other end of a terminal that the task holds. */
    if (mode->has_broker && mode->brokers_reads)
        allow_directory(domains, domains->commands, "/dev/pts", ACCESS_READ | ACCESS_CHANGE);
    /* For /dev/stdout and its like. Pipes and sockets need no rule, and take none. */
    for (size_t i = 0; i < streams->count; i++) {
        int flags = fcntl(streams->fds[i], F_GETFL);
        struct stat status;
        if (flags < 0 || flags & O_PATH || fstat(streams->fds[i], &status) < 0 ||
            S_ISDIR(status.st_mode))
            continue;
        uint64_t access = ((flags & O_ACCMODE) != O_WRONLY ? LANDLOCK_ACCESS_FS_READ_FILE : 0) |
                          ((flags & O_ACCMODE) != O_RDONLY ? ACCESS_CHANGE : 0);
        (void)allow(domains, domains->broker, streams->fds[i], status.st_mode, access);
        (void)allow(domains, domains->commands, streams->fds[i], status.st_mode,
                    access & of_commands);
    }
}

static int create(struct ruleset_attributes handled)
{
    return (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
}

int ruleset_prepare(struct init *sandbox, const struct streams *streams, struct error *error)
{
    int abi = sandbox->options.mode.abi;
    uint64_t scopes = abi < ABI_SCOPES ? 0 : SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS;
    /* The broker connects to the unix sockets that rules allow. */
    AUTO_CLOSE int broker = create((struct ruleset_attributes){.files = handled_access(abi),
                                                               .scopes = scopes & SCOPE_SIGNALS});
    AUTO_CLOSE int commands = create((struct ruleset_attributes){
        .files = handled_access(abi) | (abi < ABI_UNIX_PATHS ? 0 : ACCESS_RESOLVE_UNIX),
        .scopes = scopes});
    if (broker < 0 || commands < 0)
        return error_errno(error, "cannot make a Landlock ruleset");
    struct domains domains = {sandbox, &sandbox->options.mode, broker, commands};
    VECTOR_FOR_EACH (rule, &sandbox->rules->policy.files)
        if (add_rule(&domains, rule) < 0)
            return error_errno(error, "cannot grant %s", rule->pattern.path);
    add_own_places(&domains, streams);
    sandbox->ruleset = take_fd(&commands);
    int result = ruleset_enforce(broker, error);
    /* No domain allows this, and without Landlock the answer would be EPERM. */
    if (result == 0 && mknodat(INIT_TEMP, "bpfsbx-canary", S_IFBLK, 0) < 0 && errno == EPERM)
        return error_set(error, ENOTSUP, "Landlock took the ruleset, but does not enforce it");
    return result;
}

int ruleset_enforce(int ruleset, struct error *error)
{
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return error_errno(error, "cannot apply the Landlock ruleset");
    return 0;
}
