#include "log/probe.h"

#include <fnmatch.h>
#include <string.h>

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
    const char *cache = strstr(path, "/__pycache__");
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
