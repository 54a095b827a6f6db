#include "engine/landlock/assess.h"

#include "base/cleanup.h"
#include "engine/landlock/abi.h"
#include "engine/landlock/layout.h"

/* docs/engines.md has a row for each name. */
static const char *const lasting_gaps[] = {
    "file-log: refused file operations, signals and ptrace are not logged",
    "new-names: a protected name that does not exist yet, such as .git/commondir, can be made; it "
    "is then set aside, whoever made it",
    "replaced-paths: a restricted path that the host replaces is open until it is covered again; "
    "a granted directory or writable file that it replaces is closed, and its later mounts are "
    "not seen",
    "hard-links: writes to files that are hard-linked from elsewhere are not stopped",
    "system-files: apart from the known secrets, the user's own rights decide what is readable in "
    "/proc and /sys, and for any user but root in /etc",
    "metadata: the extended attributes of closed files can be read, and closed directories can be "
    "watched for names",
    "streams: a file or terminal given as a standard stream can have its attributes changed",
    "private-directories: /tmp, /var/tmp, /dev/shm, /dev/pts and process ids are the sandbox's "
    "own, and / cannot be listed",
    "32-bit: programs that make 32-bit system calls do not run",
};

bool landlock_needs_socket_broker(const struct policy *policy, int abi)
{
    if (abi < ABI_UNIX_PATHS || !policy)
        return abi < ABI_UNIX_PATHS;
    VECTOR_FOR_EACH (rule, &policy->files)
        if (rule->effects & FILE_CONNECT)
            return true;
    VECTOR_FOR_EACH (rule, &policy->abstract_sockets)
        if (!rule->deny)
            return true;
    return false;
}

static void add_gaps(string_list *gaps, const struct policy *policy, int abi)
{
    for (size_t i = 0; i < ARRAY_SIZE(lasting_gaps); i++)
        string_list_add(gaps, lasting_gaps[i]);
    if (landlock_needs_socket_broker(policy, abi))
        string_list_add(gaps, "socket-calls: init connects and sends for the task, so the log, "
                              "SO_PEERCRED and SCM_CREDENTIALS can show its pid");
    else
        string_list_add(gaps, "unix-log: refused unix sockets are not logged, and a network socket "
                              "that is passed in over one keeps its reach");
    if (abi < ABI_SCOPES)
        string_list_add(gaps, "terminal-signals: the task can have its terminal signal the "
                              "foreground job");
}

struct assessment landlock_assess(const struct policy *policy, int abi, bool audit)
{
    struct assessment assessment = {0};
    if (audit) {
        string_list_add(&assessment.gaps, "audit: only TCP and UDP are audited; files, unix "
                                          "sockets and processes are not");
        return assessment;
    }
    add_gaps(&assessment.gaps, policy, abi);
    if (!policy)
        return assessment;
    AUTO(layout_free) struct layout layout;
    layout_build(policy, NULL, &layout);
    if (layout.has_absent_grants)
        string_list_add(&assessment.gaps, "late-grants: a grant on a path that does not exist yet "
                                          "opens it only for reading, and only if it is a file");
    assessment.unenforceable = layout.unenforceable;
    layout.unenforceable = (string_list){0};
    return assessment;
}
