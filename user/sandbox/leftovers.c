#include "sandbox/leftovers.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "base/account.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "base/tree.h"
#include "engine/install.h"

static const char *const shared_directories[] = {"/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue"};

struct ipc_object {
    enum owned_kind kind;
    int id;
};

struct leftovers {
    uint32_t serial;
    bool has_entries;
    VECTOR(struct owned_key) keys;
    VECTOR(struct ipc_object) ipc;
    string_list paths;
};

static void collect_record(void *context, const void *key, const void *value)
{
    struct leftovers *found = context;
    const struct owned *record = value;
    if (record->serial != found->serial)
        return;
    *VECTOR_PUSH(&found->keys) = *(const struct owned_key *)key;
    if (!(record->flags & OWNED_TEMPORARY))
        return;
    if (record->kind == OWNED_INODE)
        found->has_entries = true;
    else if (record->ipc_id >= 0)
        *VECTOR_PUSH(&found->ipc) = (struct ipc_object){record->kind, record->ipc_id};
}

/* The kernel knows the entries by inode, since a name can pass to someone else. */
static void find_entries(const struct engine *engine, const char *directory,
                         struct leftovers *found)
{
    AUTO(string_list_free) string_list names = {0};
    (void)tree_list(AT_FDCWD, directory, &names);
    VECTOR_FOR_EACH (name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        AUTO_CLOSE int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        struct object_identity object;
        struct owned record;
        if (fd >= 0 && engine_identify(engine, fd, &object) == 0 &&
            bpf_map_lookup_elem(engine->maps[MAP_OWNED], &object.key, &record) == 0 &&
            record.serial == found->serial && record.flags & OWNED_TEMPORARY)
            string_list_add(&found->paths, path);
    }
}

/* A record gets its object's id when anyone first uses the object, which the task may not have. */
static void touch_ipc_objects(void)
{
    union {
        struct shm_info memory_totals;
        struct shmid_ds memory;
        struct seminfo semaphore_totals;
        struct semid_ds semaphores;
        struct msginfo queue_totals;
        struct msqid_ds queue;
    } any;
    for (int index = shmctl(0, SHM_INFO, &any.memory); index >= 0; index--)
        (void)shmctl(index, SHM_STAT_ANY, &any.memory);
    for (int index = semctl(0, 0, SEM_INFO, &any); index >= 0; index--)
        (void)semctl(index, 0, SEM_STAT_ANY, &any);
    for (int index = msgctl(0, MSG_INFO, &any.queue); index >= 0; index--)
        (void)msgctl(index, MSG_STAT_ANY, &any.queue);
}

static void remove_ipc(const struct ipc_object *object)
{
    if (object->kind == OWNED_SHARED_MEMORY)
        (void)shmctl(object->id, IPC_RMID, NULL);
    else if (object->kind == OWNED_SEMAPHORES)
        (void)semctl(object->id, 0, IPC_RMID);
    else if (object->kind == OWNED_MESSAGE_QUEUE)
        (void)msgctl(object->id, IPC_RMID, NULL);
}

static void remove_as_user(const struct slot_record *record, const struct leftovers *found)
{
    struct account user = {
        .uid = record->uid, .gid = record->gid, .name = "of the sandbox", .is_self = !record->uid};
    struct error error;
    if (account_assume(&user, &error) < 0) {
        report("%s", error.text);
    } else {
        VECTOR_FOR_EACH (object, &found->ipc)
            remove_ipc(object);
        VECTOR_FOR_EACH (path, &found->paths) {
            int result = tree_remove(AT_FDCWD, *path);
            if (result < 0)
                report("cannot remove %s: %s", *path, strerror(-result));
        }
    }
    account_resume(&user);
}

void leftovers_remove(const struct engine *engine, const struct slot *slot)
{
    struct leftovers found = {.serial = slot->serial};
    if (slot->owned) {
        touch_ipc_objects();
        map_visit(engine->maps[MAP_OWNED], sizeof(struct owned_key), sizeof(struct owned),
                  collect_record, &found);
    }
    for (size_t i = 0; found.has_entries && i < ARRAY_SIZE(shared_directories); i++)
        find_entries(engine, shared_directories[i], &found);
    if (*slot->record.run_directory)
        string_list_add(&found.paths, slot->record.run_directory);
    if (found.paths.count)
        remove_as_user(&slot->record, &found);

    VECTOR_FOR_EACH (key, &found.keys) {
        /* An address may have passed to another sandbox's object in the meantime. */
        struct owned record;
        if (bpf_map_lookup_elem(engine->maps[MAP_OWNED], key, &record) == 0 &&
            record.serial == found.serial)
            (void)bpf_map_delete_elem(engine->maps[MAP_OWNED], key);
    }
    free(found.keys.items);
    free(found.ipc.items);
    string_list_free(&found.paths);
}
