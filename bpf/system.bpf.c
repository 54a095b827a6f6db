/* Denies kernel interfaces that need no capability, and others so that the log names them. */
#include <linux/capability.h>

#include "bpf/refuse.h"

SEC("lsm/bpf")
int BPF_PROG(bpf_call)
{
    /* The loader reads this with bpf(2), which is itself the call that sets it. */
    globals.hooks_have_run = true;
    return refuse_if_confined(SUBJECT_BPF, 0, -EPERM);
}

SEC("lsm/perf_event_open")
int BPF_PROG(perf_event_open)
{
    return refuse_if_confined(SUBJECT_PERF, 0, -EACCES);
}

SEC("lsm/userns_create")
int BPF_PROG(userns_create)
{
    return refuse_if_confined(SUBJECT_USER_NAMESPACE, 0, -EPERM);
}

SEC("lsm/sb_mount")
int BPF_PROG(sb_mount)
{
    return refuse_if_confined(SUBJECT_MOUNT, 0, -EPERM);
}

SEC("lsm/syslog")
int BPF_PROG(syslog)
{
    return refuse_if_confined(SUBJECT_KERNEL_LOG, 0, -EPERM);
}

#define BIT(capability) (1ULL << (capability))
#define ESCAPE_CAPABILITIES                                                                        \
    (BIT(CAP_SYS_ADMIN) | BIT(CAP_SYS_MODULE) | BIT(CAP_SYS_RAWIO) | BIT(CAP_SYS_BOOT) |           \
     BIT(CAP_NET_ADMIN) | BIT(CAP_BPF) | BIT(CAP_PERFMON) | BIT(CAP_MAC_OVERRIDE) |                \
     BIT(CAP_MAC_ADMIN) | BIT(CAP_SYS_TIME) | BIT(CAP_SYS_TTY_CONFIG) | BIT(CAP_AUDIT_CONTROL) |   \
     BIT(CAP_CHECKPOINT_RESTORE))

/* Attached only while there are scopes, since a sandbox has no capabilities. */
SEC("lsm/capable")
int BPF_PROG(capable, const struct cred *credentials, void *namespace, int capability,
             unsigned int options)
{
    struct principal who;
    if (!(ESCAPE_CAPABILITIES >> (capability & 63) & 1) ||
        credentials != current_task()->real_cred || !find_current(&who))
        return 0;
    if (!is_container(who.sandbox))
        who.sandbox = 0;
    if (!is_confined(&who))
        return 0;
    /* The kernel tests capabilities in many places where a denial changes nothing. */
    struct refusal refusal = {
        .event = {.op = EVENT_SYSTEM,
                  .subject = SUBJECT_CAPABILITY,
                  .number = (__u32)capability,
                  .facts = {FACT_PROBE}},
        .error = -EPERM,
        .silent = options & CAP_OPT_NOAUDIT,
    };
    return refuse(&who, &refusal);
}

/* Programs try these and carry on without them, so the summary leaves them out. */
static __always_inline int refuse_probe(__u8 subject, int error)
{
    struct principal who;
    if (!find_current(&who))
        return 0;
    struct refusal refusal = {
        .event = {.op = EVENT_SYSTEM, .subject = subject, .facts = {FACT_PROBE}},
        .error = error,
    };
    return refuse(&who, &refusal);
}

SEC("lsm/kernel_module_request")
int BPF_PROG(kernel_module_request)
{
    return refuse_probe(SUBJECT_MODULE, -EPERM);
}

/* This is the only hook that every supported kernel calls during io_uring_setup(2). */
SEC("lsm/inode_init_security_anon")
int BPF_PROG(anonymous_inode, struct inode *inode, const struct qstr *name)
{
    if (first_word((void *)READ(struct qstr, address_of(name), name)) !=
        WORD('[', 'i', 'o', '_', 'u', 'r', 'i', 'n'))
        return 0;
    return refuse_probe(SUBJECT_IO_URING, -EPERM);
}

/* A file system that needs a key looks for it with credentials of its own. */
static __always_inline int check_key(const struct cred *credentials)
{
    if (credentials != current_task()->real_cred)
        return 0;
    return refuse_if_confined(SUBJECT_KEYRING, 0, -EACCES);
}

SEC("lsm/key_permission")
int key_permission(const __u64 *arguments)
{
    /* The first argument's type is one that the verifier will not let a program touch. */
    return check_key((const struct cred *)arguments[1]);
}

/* A new key can make the kernel run a helper outside, with text of the task's choosing. */
SEC("lsm/key_alloc")
int BPF_PROG(key_alloc, void *key, const struct cred *credentials)
{
    return check_key(credentials);
}
