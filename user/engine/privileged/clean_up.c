#include "engine/privileged/clean_up.h"

#include <fcntl.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "base/account.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "base/tree.h"
#include "engine/privileged/bpf_call.h"
#include "engine/privileged/install.h"

static const char *const shared_directories[] = {"/tmp", "/var/tmp", "/dev/shm", "/dev/mqueue"};

struct ipc_object {
    enum owned_kind kind;
    int id;
};

struct clean_up {
    const struct loaded_programs *programs; /* NULL in a launcher */
    uint32_t slot;
    uint32_t serial;
    struct statx_timestamp began;  /* when the run directory was made, or 0 */
    bool has_entries;              /* the sandbox made something in a shared directory */
    VECTOR(struct owned_key) keys; /* of its records in the `owned` map */
    VECTOR(struct ipc_object) ipc; /* the System V objects that it made */
};

static void collect_record(void *context, const void *key, const void *value)
{
    struct clean_up *found = context;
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

/* 0, -ENOENT if there is no such record, or another -errno. */
static int find_record(const struct clean_up *found, int parent, const char *name,
                       uint32_t foreign_to, struct owned *record)
{
    AUTO_CLOSE int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct object_identity object;
    int result = fd < 0 ? -errno : programs_identify(found->programs, fd, &object);
    if (result < 0)
        return result;
    object.key.foreign_to = foreign_to & (SCOPE_SERIAL - 1);
    return map_lookup(found->programs->maps[MAP_OWNED], &object.key, record) ? -errno : 0;
}

static bool is_older(const struct statx *status, struct statx_timestamp time)
{
    struct statx_timestamp born = status->stx_btime;
    return status->stx_mask & STATX_BTIME &&
           (born.tv_sec != time.tv_sec ? born.tv_sec < time.tv_sec : born.tv_nsec < time.tv_nsec);
}

/* Whether the entry may have come from outside the sandbox. In doubt it is, and so is kept. */
static bool is_foreign(const void *context, int parent, const char *name)
{
    const struct clean_up *found = context;
    struct statx status;
    if (statx(parent, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_NLINK | STATX_BTIME, &status))
        return errno != ENOENT;
    bool is_last_name = S_ISDIR(status.stx_mode) || status.stx_nlink == 1;
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT ||
        (is_last_name && is_older(&status, found->began)))
        return true;
    if (!found->programs)
        return false;
    /* Read for each entry, since programs outside carry on during the clean-up. */
    struct slot slot;
    if (programs_read_slot(found->programs, found->slot, &slot) < 0 ||
        slot.lacks_marks == slot.serial)
        return true;
    if (slot.has_marks != slot.serial)
        return false;
    struct owned mark = {0};
    return find_record(found, parent, name, slot.serial, &mark) != -ENOENT &&
           (is_last_name || !(mark.flags & OWNED_LINKED));
}

static void remove_tree(const struct clean_up *found, const char *path)
{
    int result = tree_remove_unless(AT_FDCWD, path, is_foreign, found);
    if (result < 0)
        report("cannot remove %s: %s", path, strerror(-result));
}

/* The kernel knows the entries by inode, since a name can pass to someone else. */
static void remove_entries(const struct clean_up *found, const char *directory)
{
    /* Under any other mode, the kernel has not marked what came from outside. */
    struct stat status;
    if (stat(directory, &status) < 0 || !(status.st_mode & SHARED_DIRECTORY_MODE))
        return;
    AUTO(string_list_free) string_list names = {0};
    (void)tree_list(AT_FDCWD, directory, &names);
    VECTOR_FOR_EACH (name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        struct owned record = {0};
        if (find_record(found, AT_FDCWD, path, 0, &record) == 0 && record.serial == found->serial &&
            record.flags & OWNED_TEMPORARY)
            remove_tree(found, path);
    }
}

static struct statx_timestamp birth_of(const char *path)
{
    struct statx status = {0};
    (void)statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status);
    return status.stx_mask & STATX_BTIME ? status.stx_btime : (struct statx_timestamp){0};
}

void clean_up_run_directory(const char *path)
{
    remove_tree(&(struct clean_up){.began = birth_of(path)}, path);
}

/* The IPC hooks write an object's id into its record when the slot's holder calls *_STAT on it. */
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

static void remove_as_user(const struct slot_record *record, const struct clean_up *found)
{
    struct account user = {
        .uid = record->uid, .gid = record->gid, .name = "of the sandbox", .is_self = !record->uid};
    struct error error;
    if (account_assume(&user, &error) < 0) {
        report("%s", error.text);
    } else {
        VECTOR_FOR_EACH (object, &found->ipc)
            remove_ipc(object);
        for (size_t i = 0; found->has_entries && i < ARRAY_SIZE(shared_directories); i++)
            remove_entries(found, shared_directories[i]);
        remove_tree(found, record->run_directory);
    }
    account_resume(&user);
}

static void collect_records(struct clean_up *found)
{
    map_visit(found->programs->maps[MAP_OWNED], sizeof(struct owned_key), sizeof(struct owned),
              collect_record, found);
}

void clean_up_slot(const struct loaded_programs *programs, __u32 index, const struct slot *slot)
{
    struct clean_up found = {.programs = programs,
                             .slot = index,
                             .serial = slot->serial,
                             .began = birth_of(slot->record.run_directory)};
    if (slot->owned) {
        touch_ipc_objects();
        collect_records(&found);
    }
    /* A scope has no run directory, and what its tasks make is never removed. */
    if (*slot->record.run_directory)
        remove_as_user(&slot->record, &found);
    struct slot now;
    if (programs_read_slot(programs, index, &now) == 0 && now.has_marks == now.serial)
        collect_records(&found);

    VECTOR_FOR_EACH (key, &found.keys) {
        /* An address may have passed to another sandbox's object in the meantime. */
        struct owned record;
        if (map_lookup(programs->maps[MAP_OWNED], key, &record) == 0 &&
            record.serial == found.serial)
            (void)map_delete(programs->maps[MAP_OWNED], key);
    }
    free(found.keys.items);
    free(found.ipc.items);
}
