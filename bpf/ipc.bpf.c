/* System V IPC: a sandbox may use only the objects that it made. */
#include "bpf/owned.h"
#include "bpf/refuse.h"

static __always_inline int claim(const struct kern_ipc_perm *object, enum owned_kind kind)
{
    struct principal who;
    struct owned_key key = {.address = address_of(object)};
    if (find_current(&who))
        return owned_claim(&who, &key, kind, OWNED_QUOTA) ? 0 : refuse_over_quota(&who);
    /* The address may have been a sandbox's object before. */
    owned_forget(&key);
    return 0;
}

static __always_inline int check(const struct kern_ipc_perm *object)
{
    struct principal who;
    struct owned_key key = {.address = address_of(object)};
    if (!key.address)
        return 0;
    struct owned *record = bpf_map_lookup_elem(&owned, &key);
    if (record && record->kind < OWNED_SHARED_MEMORY)
        record = NULL;
    /*
     * The clean-up needs the object's id. It is recorded only when the holder looks the object up,
     * since an id seen earlier or in another IPC namespace may name someone else's object.
     */
    const struct slot *slot = record ? LOOK_UP(slots, record->slot) : NULL;
    if (slot && slot->holder == bpf_get_current_task())
        record->ipc_id = object->id;
    if (!find_current(&who))
        return 0;
    struct refusal refusal = {
        .event = {.op = EVENT_SYSTEM, .subject = SUBJECT_SYSV_IPC, .number = (__u32)object->id},
        .error = -EACCES,
    };
    if (record)
        refusal.owner = record->owner;
    return refuse(&who, &refusal);
}

SEC("lsm/shm_alloc_security")
int BPF_PROG(shm_alloc, struct kern_ipc_perm *object)
{
    return claim(object, OWNED_SHARED_MEMORY);
}

SEC("lsm/sem_alloc_security")
int BPF_PROG(sem_alloc, struct kern_ipc_perm *object)
{
    return claim(object, OWNED_SEMAPHORES);
}

SEC("lsm/msg_queue_alloc_security")
int BPF_PROG(msg_queue_alloc, struct kern_ipc_perm *object)
{
    return claim(object, OWNED_MESSAGE_QUEUE);
}

SEC("lsm/ipc_permission")
int BPF_PROG(ipc_permission, struct kern_ipc_perm *object)
{
    return check(object);
}

/* IPC_RMID and IPC_SET go by the owner's uid and skip the hook above. */
SEC("lsm/shm_shmctl")
int BPF_PROG(shm_shmctl, struct kern_ipc_perm *object)
{
    return check(object);
}

SEC("lsm/sem_semctl")
int BPF_PROG(sem_semctl, struct kern_ipc_perm *object)
{
    return check(object);
}

SEC("lsm/msg_queue_msgctl")
int BPF_PROG(msg_queue_msgctl, struct kern_ipc_perm *object)
{
    return check(object);
}
