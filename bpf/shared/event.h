/* What the programs write to a sandbox's ring buffer for the log. */
#pragma once

#include "bpf/shared/network.h"

/* The same values as enum op. */
enum event_op {
    EVENT_READ,
    EVENT_WRITE,
    EVENT_EXEC,
    EVENT_CREATE,
    EVENT_REMOVE,
    EVENT_RENAME,
    EVENT_LINK,
    EVENT_ATTR,
    EVENT_CONNECT,
    EVENT_SEND,
    EVENT_LISTEN,
    EVENT_SOCKET,
    EVENT_DNS,
    EVENT_HTTP,
    EVENT_SIGNAL,
    EVENT_PTRACE,
    EVENT_SYSTEM,
};

/* What an event is about. */
enum subject {
    SUBJECT_FILE,
    SUBJECT_ADDRESS,
    SUBJECT_ABSTRACT_SOCKET,
    SUBJECT_PROCESS,     /* number: its pid */
    SUBJECT_SOCKET_KIND, /* number: family << 24 | type << 16 | protocol */
    SUBJECT_OUTSIDE_SOCKET,
    SUBJECT_IOCTL, /* number: the request */
    SUBJECT_SYSV_IPC,
    SUBJECT_MESSAGE_QUEUE,
    SUBJECT_KEYRING,
    SUBJECT_BPF,
    SUBJECT_PERF,
    SUBJECT_USER_NAMESPACE,
    SUBJECT_MOUNT,
    SUBJECT_MODULE,
    SUBJECT_IO_URING,
    SUBJECT_KERNEL_LOG,
    SUBJECT_CGROUP,
    SUBJECT_CAPABILITY, /* number: which */
    SUBJECT_CONTROL_SOCKET,
    SUBJECT_CORE_LIMIT,
    SUBJECT_OUTSIDE_PORT, /* number: the port */
    SUBJECT_IP_OPTIONS,
    SUBJECT_QUOTA,
    SUBJECT_COUNT,
};

/* The reason for a denial, where the policy's rules alone do not explain it. */
enum cause {
    CAUSE_RULES,           /* they do explain it */
    CAUSE_TOO_DEEP,        /* the file is more than MAX_DEPTH levels below its anchor */
    CAUSE_UNREACHABLE,     /* the file has no path from the sandbox's root directory */
    CAUSE_KERNEL_FILES,    /* a write to a file system of is_kernel_interface */
    CAUSE_OUTSIDE_PROCESS, /* a private /proc entry of a process outside the sandbox */
    CAUSE_NEVER,           /* no policy can allow the operation */
    CAUSE_MOVE,            /* moving the directory would change the rules beneath it */
    CAUSE_NO_LISTENER,     /* nothing listens on that loopback port */
    CAUSE_COUNT,
};

/* What the kernel knew about the object, so that user space can find the rule that decided. */
enum fact {
    FACT_OWN = 1 << 0,         /* the sandbox made it */
    FACT_PUBLIC = 1 << 1,      /* any user of the machine could read it */
    FACT_OTHER_LINKS = 1 << 2, /* it has a hard link that the sandbox did not make */
    FACT_CUT = 1 << 3,         /* the start of its path is missing from the text */
    FACT_PROBE = 1 << 4,       /* the call is a routine probe, whose denial does no harm */
    FACT_TRUNCATION = 1 << 5,  /* the write sets the size, and opens nothing */
};

/*
 * Text follows the struct. For a file it holds each name from the file up to the root, with a NUL
 * after each. For rename(2) and link(2) the destination's names follow the source's.
 */
struct event {
    __u64 boot_ns;          /* the time, by CLOCK_BOOTTIME */
    __u32 serial;           /* the slot's serial, since a ring can outlive its sandbox */
    __u32 pid;              /* of the calling process */
    __u32 uid;              /* its real user id */
    __u32 reaper;           /* with PLAN_STAYS, its ancestor whose parent is the spawner, or 0 */
    __u32 number;           /* see enum subject; for an incoming packet, the sender's port */
    __u32 rule;             /* anchor.rule, if an anchor restricts the file; else 0 */
    __u16 mode;             /* the file's type and permissions */
    __u16 port;             /* the destination's port, in host order */
    __u16 text_length[2];   /* in bytes, for the object and for the destination */
    __u8 facts[2];          /* enum fact, for the same two */
    __u8 op;                /* enum event_op */
    __u8 subject;           /* enum subject */
    __u8 cause;             /* enum cause */
    __u8 refused;           /* whether the policy denies the call */
    __u8 is_audit;          /* whether the plan only audits, so that the call went ahead */
    __u8 protocol;          /* enum net_protocol_bit */
    char comm[16];          /* the calling thread's name */
    struct address address; /* the other end of a connection or packet */
};
