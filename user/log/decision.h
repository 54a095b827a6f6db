/* One decision of an engine or the gateway. Strings are borrowed and may hold any bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum verdict {
    VERDICT_ALLOW,
    VERDICT_DENY,
    VERDICT_WOULD_DENY,
    VERDICT_COUNT,
};

enum op {
    OP_READ,
    OP_WRITE,
    OP_EXEC,
    OP_CREATE,
    OP_REMOVE,
    OP_RENAME,
    OP_LINK,
    OP_ATTR,
    OP_CONNECT,
    OP_SEND,
    OP_LISTEN,
    OP_SOCKET,
    OP_DNS,
    OP_HTTP,
    OP_SIGNAL,
    OP_PTRACE,
    OP_SYSTEM,
    OP_COUNT,
};

struct decision {
    struct timespec time; /* CLOCK_REALTIME */
    enum verdict verdict;
    enum op op;
    const char *target;   /* the path, address, name or request */
    const char *other;    /* the other end of a rename or link, or NULL */
    const char *protocol; /* "tcp", "udp" or NULL */
    const char *rule;     /* the origin of the deciding rule, or "default" */
    const char *reason;   /* an explanation that the rule does not give, or NULL */
    const char *error;    /* what failed although it was allowed, or NULL; always logged */
    const char *remedy;   /* a flag that starts with "--", or words; NULL if no flag helps */
    bool is_probe;        /* a harmless attempt: logged, but left out of the summary */
    bool is_truncation;   /* an OP_WRITE that opens nothing; only a snapshot needs to know */
    uint32_t pid;         /* 0 where no task is known */
    uint32_t uid;
    const char *comm; /* NULL where no task is known */
    /* These two are 0 unless the sandbox stays and the command is known. */
    uint32_t reaper;     /* the pid, inside the sandbox, of the bpfsbx-reaper above the task */
    uint32_t command_id; /* which the launcher finds from that */
    uint32_t ask_id;     /* of the `ask` event that this answers, or 0; always logged */
};

const char *verdict_name(enum verdict verdict);
const char *op_name(enum op op);
/* The reverse. Both give the enum's COUNT for a name that they do not know. */
enum verdict verdict_by_name(const char *name);
enum op op_by_name(const char *name);

/* Whether the target is a file's path. */
static inline bool op_is_on_file(enum op op)
{
    return op <= OP_ATTR;
}
