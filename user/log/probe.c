#include "log/probe.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

/* In these tables '*' never matches a slash. Nothing that may hold a credential belongs here. */

/* Name look-up and logging, which libc and libsystemd try before they fall back. Below /run. */
static const char *const sockets[] = {
    "nscd/socket",
    ".nscd_socket",
    "systemd/userdb/*",
    "systemd/resolve/io.systemd.Resolve",
    "systemd/journal/dev-log",
    "systemd/journal/socket",
    "systemd/journal/stdout",
    "avahi-daemon/socket",
};

static const char *const read_in_run[] = {"systemd/userdb", "systemd/machines", "userdb", "utmp"};
static const char *const read_in_etc[] = {"ssh/ssh_config", "ssh/ssh_config.d",
                                          "ssh/ssh_config.d/*.conf"};

/* What ps, pgrep and container detection read of every process. */
static const char *const read_in_proc[] = {
    "[0-9]*/cmdline", "[0-9]*/stat",   "[0-9]*/statm", "[0-9]*/status",
    "[0-9]*/comm",    "[0-9]*/cgroup", "[0-9]*/task",  "[0-9]*/task/[0-9]*/stat",
};

/* The JVM's counters, in a directory that a JVM outside may have made. It does without. */
static const char *const read_in_tmp[] = {"hsperfdata_*"};

/* clang lists it at every start, in search of other toolchains. */
#define LISTED_BY_CLANG "/opt"

/* The JVM sets this for itself as it starts. */
static const char *const written_in_proc[] = {"[0-9]*/coredump_filter"};

/* Inline, so that each `top` is a constant: every denial passes here. */
static inline bool is_listed(const char *path, const char *top, const char *const *globs,
                             size_t count)
{
    if (!text_starts_with(path, top))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!fnmatch(globs[i], path + strlen(top), FNM_PATHNAME))
            return true;
    return false;
}

#define IS_LISTED(path, top, globs) is_listed(path, top, globs, ARRAY_SIZE(globs))

/* Python caches bytecode beside a library where it can. It writes NAME.pyc.NUMBER, then renames. */
static bool is_library_bytecode(const char *path)
{
    /* strchr rules out most paths at a tenth of the cost. */
    const char *cache = strchr(path, '_') ? strstr(path, "/__pycache__") : NULL;
    if (!cache || !(text_starts_with(path, "/usr/") || strstr(path, "/lib/python")))
        return false;
    const char *rest = cache + strlen("/__pycache__");
    return !*rest || !fnmatch("/*.pyc", rest, FNM_PATHNAME) ||
           !fnmatch("/*.pyc.[0-9]*", rest, FNM_PATHNAME);
}

bool is_harmless_probe(enum op op, const char *target)
{
    switch (op) {
    case OP_READ:
        return IS_LISTED(target, "/proc/", read_in_proc) ||
               IS_LISTED(target, "/etc/", read_in_etc) || IS_LISTED(target, "/run/", read_in_run) ||
               IS_LISTED(target, "/tmp/", read_in_tmp) || !strcmp(target, LISTED_BY_CLANG);
    case OP_WRITE:
        return IS_LISTED(target, "/proc/", written_in_proc) || is_library_bytecode(target);
    case OP_ATTR:
        /* git touches an object that it needs again. In a local clone that is a hard link. */
        return strstr(target, "/.git/objects/") != NULL;
    case OP_CREATE:
    case OP_REMOVE:
    case OP_RENAME:
        return is_library_bytecode(target);
    case OP_CONNECT:
    case OP_SEND:
        return IS_LISTED(target, "unix:/run/", sockets) ||
               IS_LISTED(target, "unix:/var/run/", sockets) || !strcmp(target, "unix:/dev/log");
    default:
        return false;
    }
}

bool is_process_lister(const char *comm)
{
    static const char *const listers[] = {"ps", "pgrep", "pkill", "pidof", "top"};
    for (size_t i = 0; i < ARRAY_SIZE(listers); i++)
        if (!strcmp(comm, listers[i]))
            return true;
    return false;
}

/* A child of systemd has its program's name in brackets until it executes that. */
static bool is_systemd(const char *comm)
{
    return comm && (!strcmp(comm, "systemd") || *comm == '(');
}

char *probe_session_directory(const struct decision *decision)
{
    /* The path of a change of attributes may lack its mount point. */
    static const char *const directories[] = {
        "/sys/fs/cgroup/user.slice/user-*.slice/user@*.service",
        "/.../user.slice/user-*.slice/user@*.service",
        "/run/user/*/systemd",
        "/run/user/*/bus",
    };
    if (!is_systemd(decision->comm) || decision->op < OP_WRITE || decision->op == OP_EXEC ||
        !op_is_on_file(decision->op))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
        if (fnmatch(directories[i], decision->target, FNM_PATHNAME | FNM_LEADING_DIR))
            continue;
        const char *end = decision->target;
        for (const char *slash = directories[i]; (slash = strchr(slash, '/')); slash++)
            end = strchrnul(end + 1, '/');
        return xstrndup(decision->target, (size_t)(end - decision->target));
    }
    return NULL;
}

bool is_session_probe(const struct decision *decision)
{
    /* PAM's modules for systemd and keys are optional. */
    static const char *const by_pam[] = {"unix:/run/dbus/system_bus_socket", "keyring"};
    static const char *const by_systemd[] = {"unix:/run/systemd/notify", "/run/mount", "bpf",
                                             "netlink raw protocol 15"};
    const char *comm = decision->comm ? decision->comm : "";
    bool uses_pam = is_systemd(comm) || !strcmp(comm, "su") || !strcmp(comm, "sudo");
    AUTO_FREE char *directory = probe_session_directory(decision);
    return directory || (uses_pam && IS_LISTED(decision->target, "", by_pam)) ||
           (is_systemd(comm) && IS_LISTED(decision->target, "", by_systemd));
}
