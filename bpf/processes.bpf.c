/* A sandbox's tasks may act on each other, and on no one else. */
#include <linux/sched.h>

#include "bpf/owned.h"
#include "bpf/refuse.h"

static __always_inline int check_process(const struct task_struct *target, __u8 op, int error,
                                         bool silent)
{
    struct principal who;
    if (!find_current(&who))
        return 0;
    struct refusal refusal = {
        .event = {.op = op, .subject = SUBJECT_PROCESS, .number = (__u32)target->tgid},
        .owner = principal_of_task(address_of(target)),
        .error = error,
        .silent = silent,
    };
    /* kill(2) of the command's own process group also reaches the launcher, which is routine. */
    const struct task_struct *task = current_task();
    if (op == EVENT_SIGNAL &&
        task->signal->pids[PIDTYPE_PGID] == untrusted_task(target)->signal->pids[PIDTYPE_PGID])
        refusal.event.facts[0] = FACT_PROBE;
    return refuse(&who, &refusal);
}

SEC("lsm/task_kill")
int BPF_PROG(task_kill, struct task_struct *target, void *info, int signal, void *on_behalf_of)
{
    /* With credentials it is a USB completion, and the current task has nothing to do with it. */
    return address_of(on_behalf_of) ? 0 : check_process(target, EVENT_SIGNAL, -EPERM, signal == 0);
}

/* Also guards process_vm_readv, pidfd_getfd and the private entries of /proc/PID. */
SEC("lsm/ptrace_access_check")
int BPF_PROG(ptrace_access_check, struct task_struct *target, unsigned int mode)
{
    return check_process(target, EVENT_PTRACE, -EPERM, mode & PTRACE_MODE_NOAUDIT);
}

SEC("lsm/ptrace_traceme")
int BPF_PROG(ptrace_traceme, struct task_struct *parent)
{
    return check_process(parent, EVENT_PTRACE, -EPERM, false);
}

SEC("lsm/task_setnice")
int BPF_PROG(task_setnice, struct task_struct *target)
{
    return check_process(target, EVENT_SYSTEM, -EPERM, false);
}

SEC("lsm/task_setioprio")
int BPF_PROG(task_setioprio, struct task_struct *target)
{
    return check_process(target, EVENT_SYSTEM, -EPERM, false);
}

SEC("lsm/task_setscheduler")
int BPF_PROG(task_setscheduler, struct task_struct *target)
{
    return check_process(target, EVENT_SYSTEM, -EPERM, false);
}

SEC("lsm/task_setrlimit")
int BPF_PROG(task_setrlimit, struct task_struct *target, unsigned int resource,
             struct rlimit *wanted)
{
    int error = check_process(target, EVENT_SYSTEM, -EPERM, false);
    if (error || resource != RLIMIT_CORE || wanted->rlim_cur == 1 ||
        untrusted_task(target)->signal->rlim[RLIMIT_CORE].rlim_cur != 1)
        return error;
    /*
     * Only a limit of exactly 1 keeps a core dump from a handler outside the sandbox. EINVAL is
     * the answer that programs which switch off their own dumps accept.
     */
    struct principal who;
    struct refusal refusal = {
        .event = {.op = EVENT_SYSTEM, .subject = SUBJECT_CORE_LIMIT, .facts = {FACT_PROBE}},
        .error = -EINVAL,
    };
    return find_current(&who) ? refuse(&who, &refusal) : 0;
}

/* clone3(CLONE_INTO_CGROUP) opens nothing for writing, so the file hooks would not stop it. */
SEC("lsm/task_alloc")
int BPF_PROG(task_alloc, struct task_struct *task, __u64 flags)
{
    return flags & CLONE_INTO_CGROUP ? refuse_if_confined(SUBJECT_CGROUP, 0, -EPERM) : 0;
}

/* The kernel sends SIGIO later, from any context, so record who called fcntl(F_SETOWN). */
SEC("lsm/file_set_fowner")
int BPF_PROG(file_set_fowner, struct file *file)
{
    struct principal who;
    struct owned_key key = {.address = address_of(file)};
    if (!find_current(&who))
        owned_forget(&key);
    else if (!owned_claim(&who, &key, OWNED_SIGNAL_SOURCE, OWNED_QUOTA * 2) &&
             refuse_over_quota(&who))
        bpf_send_signal(SIGKILL); /* This hook cannot refuse. */
    return 0;
}

SEC("lsm/file_send_sigiotask")
int BPF_PROG(file_send_sigiotask, struct task_struct *target, struct fown_struct *source)
{
    struct owned_key key = {0};
    if (bpf_core_field_exists(source->file))
        key.address = address_of(source->file);
    else
        key.address = address_of(source) - bpf_core_field_offset(struct file, f_owner);
    const struct owned *record = bpf_map_lookup_elem(&owned, &key);
    if (!record)
        return 0;
    struct principal sender = record->owner;
    if (!principal_renew(&sender))
        return 0;
    struct refusal refusal = {
        .event = {.op = EVENT_SIGNAL, .subject = SUBJECT_PROCESS, .number = (__u32)target->tgid},
        .owner = principal_of_task(address_of(target)),
        .error = -EPERM,
    };
    return hook_result(refuse_in_layers(&sender, &refusal));
}
