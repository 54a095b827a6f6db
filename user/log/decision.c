#include "log/decision.h"

#include <string.h>

#include "base/cleanup.h"

static const char *const verdict_names[] = {
    [VERDICT_ALLOW] = "allow",
    [VERDICT_DENY] = "deny",
    [VERDICT_WOULD_DENY] = "would-deny",
};
_Static_assert(ARRAY_SIZE(verdict_names) == VERDICT_COUNT, "a verdict has no name");

static const char *const op_names[] = {
    [OP_READ] = "read",     [OP_WRITE] = "write",   [OP_EXEC] = "exec",
    [OP_CREATE] = "create", [OP_REMOVE] = "remove", [OP_RENAME] = "rename",
    [OP_LINK] = "link",     [OP_ATTR] = "attr",     [OP_CONNECT] = "connect",
    [OP_SEND] = "send",     [OP_LISTEN] = "listen", [OP_SOCKET] = "socket",
    [OP_DNS] = "dns",       [OP_HTTP] = "http",     [OP_SIGNAL] = "signal",
    [OP_PTRACE] = "ptrace", [OP_SYSTEM] = "system",
};
_Static_assert(ARRAY_SIZE(op_names) == OP_COUNT, "an operation has no name");

const char *verdict_name(enum verdict verdict)
{
    return (unsigned)verdict < VERDICT_COUNT ? verdict_names[verdict] : "unknown";
}

const char *op_name(enum op op)
{
    return (unsigned)op < OP_COUNT ? op_names[op] : "unknown";
}

static unsigned index_of(const char *name, const char *const *names, unsigned count)
{
    unsigned index = 0;
    while (index < count && strcmp(name, names[index]) != 0)
        index++;
    return index;
}

enum verdict verdict_by_name(const char *name)
{
    return (enum verdict)index_of(name, verdict_names, VERDICT_COUNT);
}

enum op op_by_name(const char *name)
{
    return (enum op)index_of(name, op_names, OP_COUNT);
}
