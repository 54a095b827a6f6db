#include "init/processes/system_v.h"

#include <pthread.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "base/cleanup.h"
#include "init/processes/refusal.h"

struct system_v_kind {
    unsigned flags_argument;   /* of the call that gets one */
    unsigned command_argument; /* of the call that controls one */
    int control;               /* that call's number */
    int info;                  /* its commands, such as SHM_INFO, SHM_STAT and SHM_STAT_ANY */
    int stat;
    int stat_any;
};

const struct system_v_kind system_v_memory = {2, 1, SYS_shmctl, SHM_INFO, SHM_STAT, SHM_STAT_ANY};
const struct system_v_kind system_v_semaphores = {2,        2,        SYS_semctl,
                                                  SEM_INFO, SEM_STAT, SEM_STAT_ANY};
const struct system_v_kind system_v_messages = {1, 1, SYS_msgctl, MSG_INFO, MSG_STAT, MSG_STAT_ANY};

/* The id, and what else never changes, to tell the object from a later one with the same id. */
struct object {
    const struct system_v_kind *kind;
    int id;
    key_t key;
    uid_t creator;
    size_t size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct object) own;
static bool has_ended;

static int control(const struct system_v_kind *kind, int id, int command, void *data)
{
    long result = kind == &system_v_semaphores ? syscall(kind->control, id, 0, command, data)
                                               : syscall(kind->control, id, command, data);
    return result < 0 ? -errno : (int)result;
}

/* The object at an index in the kernel's table. An id gives its own index. */
static bool find_at(const struct system_v_kind *kind, int index, struct object *out)
{
    union {
        struct ipc_perm common;
        struct shmid_ds memory;
        struct semid_ds semaphores;
        struct msqid_ds messages;
    } status = {0};
    int id = control(kind, index, kind->stat_any, &status);
    *out = (struct object){kind, id, status.common.__key, status.common.cuid, 0};
    if (kind == &system_v_memory)
        out->size = status.memory.shm_segsz;
    else if (kind == &system_v_semaphores)
        out->size = status.semaphores.sem_nsems;
    return id >= 0;
}

/* A removed segment loses its key, and can be attached again for as long as it is in use. */
static bool is_same(const struct object *made, const struct object *found)
{
    return made->kind == found->kind && made->id == found->id && made->size == found->size &&
           made->creator == found->creator &&
           (made->key == found->key ||
            (made->kind == &system_v_memory && found->key == IPC_PRIVATE));
}

static bool still_exists(const struct object *made)
{
    struct object found;
    return find_at(made->kind, made->id, &found) && is_same(made, &found);
}

static struct object *find_own(const struct object *found)
{
    VECTOR_FOR_EACH (made, &own)
        if (is_same(made, found))
            return made;
    return NULL;
}

static void forget(struct object *made)
{
    *made = own.items[--own.count];
}

static void note_made(const struct system_v_kind *kind, int id)
{
    /* Records of objects that are gone are dropped before the list would grow. */
    for (size_t i = own.count == own.capacity ? own.count : 0; i--;)
        if (!still_exists(&own.items[i]))
            forget(&own.items[i]);
    struct object made;
    if (find_at(kind, id, &made) && made.id == id)
        *VECTOR_PUSH(&own) = made;
}

static long check(const struct caller *caller, const struct object *found)
{
    pthread_mutex_lock(&lock);
    bool is_own = find_own(found);
    pthread_mutex_unlock(&lock);
    if (is_own)
        return CALLER_CONTINUE;
    AUTO_FREE char *target = xasprintf("outside System V IPC object %d", found->id);
    return refusal_log(caller, &(struct refusal){.target = target}, EACCES);
}

static int get(const struct caller *caller, int flags)
{
    const struct system_v_kind *kind = caller->rule->data;
    uint64_t arguments[3] = {caller_argument(caller, 0), caller_argument(caller, 1)};
    arguments[kind->flags_argument] = (uint32_t)flags;
    long id = syscall(caller->rule->number, arguments[0], arguments[1], arguments[2]);
    return id < 0 ? -errno : (int)id;
}

/* IPC_EXCL is the only way to know that the object is new. */
static int create(const struct caller *caller, int flags)
{
    pthread_mutex_lock(&lock);
    int id = has_ended ? -ESRCH : get(caller, flags | IPC_EXCL);
    if (id >= 0)
        note_made(caller->rule->data, id);
    pthread_mutex_unlock(&lock);
    return id;
}

long system_v_get(struct caller *caller)
{
    const struct system_v_kind *kind = caller->rule->data;
    int flags = caller_int(caller, kind->flags_argument);
    bool may_create = (flags & IPC_CREAT) || caller_int(caller, 0) == IPC_PRIVATE;
    int id;
    do {
        if (may_create && ((id = create(caller, flags)) != -EEXIST || (flags & IPC_EXCL)))
            return id;
        id = get(caller, flags & ~IPC_CREAT);
    } while (may_create && id == -ENOENT);
    struct object found;
    if (id < 0)
        return id;
    if (!find_at(kind, id, &found) || found.id != id)
        return -EIDRM;
    long result = check(caller, &found);
    return result == CALLER_CONTINUE ? id : result;
}

long system_v_use(struct caller *caller)
{
    int id = caller_int(caller, 0);
    struct object found;
    if (!find_at(caller->rule->data, id, &found) || found.id != id)
        return -EINVAL;
    return check(caller, &found);
}

/* Init removes it, so that the record ends when the id is free for others. */
static int remove_object(const struct system_v_kind *kind, int id)
{
    pthread_mutex_lock(&lock);
    int result = control(kind, id, IPC_RMID, NULL);
    for (size_t i = own.count; i--;)
        if (own.items[i].kind == kind && own.items[i].id == id && !still_exists(&own.items[i]))
            forget(&own.items[i]);
    pthread_mutex_unlock(&lock);
    return result;
}

long system_v_control(struct caller *caller)
{
    const struct system_v_kind *kind = caller->rule->data;
    int command = caller_int(caller, kind->command_argument);
    struct object found;
    if (command == IPC_INFO || command == kind->info)
        return CALLER_CONTINUE;
    if (command == kind->stat || command == kind->stat_any)
        return find_at(kind, caller_int(caller, 0), &found) ? check(caller, &found) : -EINVAL;
    long result = system_v_use(caller);
    if (result == CALLER_CONTINUE && command == IPC_RMID)
        return remove_object(kind, caller_int(caller, 0));
    return result;
}

void system_v_remove_own(void)
{
    pthread_mutex_lock(&lock);
    has_ended = true;
    VECTOR_FOR_EACH (made, &own)
        if (still_exists(made))
            (void)control(made->kind, made->id, IPC_RMID, NULL);
    pthread_mutex_unlock(&lock);
}
