#include "snapshot/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "snapshot/access.h"
#include "snapshot/description.h"

enum {
    MAX_DESCRIPTION_BYTES = 16 << 20
};

static char *file_of(uint64_t id, const char *name)
{
    return xasprintf("%" PRIu64 "/%s", id, name);
}

char *store_folder_of(const char *store, const char *workspace)
{
    /* FNV-1a. Two workspaces with one hash only share packs: each snapshot names its own. */
    uint64_t hash = UINT64_C(14695981039346656037);
    for (const char *at = workspace; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(1099511628211);
    return xasprintf("%s/%016" PRIx64, store, hash);
}

int store_lock_folder(const char *folder, enum store_locking how, struct error *error)
{
    bool makes = how == STORE_MAKE;
    int lock = how == STORE_TRY ? LOCK_EX | LOCK_NB : LOCK_EX;
    for (;;) {
        AUTO_CLOSE int made = makes ? tree_make(AT_FDCWD, folder, 0700) : -1;
        AUTO_CLOSE int fd =
            makes && made < 0 ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        struct stat status;
        if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, lock)) < 0 || fstat(fd, &status) < 0)
            return error_errno(error, "cannot open the snapshots in %s", folder);
        if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
            return error_set(error, EPERM, "%s must be yours, with mode 700", folder);
        /* Else it was pruned during the wait. */
        if (status.st_nlink) {
            access_recover(fd, folder);
            return take_fd(&fd);
        }
    }
}

void snapshot_free(struct snapshot *snapshot)
{
    free(snapshot->folder);
    free(snapshot->name);
    free(snapshot->workspace);
    free(snapshot->latest_uses.items);
    free(snapshot->packs.items);
    secrets_free(&snapshot->secrets);
    *snapshot = (struct snapshot){0};
}

void snapshot_list_free(snapshot_list *list)
{
    VECTOR_FOR_EACH (snapshot, list)
        snapshot_free(snapshot);
    free(list->items);
    *list = (snapshot_list){0};
}

/* What cannot be read must not pass for absent, or pruning would take its packs away. */
static int list_folder(const char *folder, snapshot_list *out, struct error *error)
{
    AUTO(string_list_free) string_list names = {0};
    int result = tree_list(AT_FDCWD, folder, &names);
    if (result < 0 && result != -ENOENT && result != -ENOTDIR)
        return error_set(error, -result, "cannot list %s: %s", folder, strerror(-result));
    VECTOR_FOR_EACH (name, &names) {
        if ((*name)[strspn(*name, "0123456789")])
            continue;
        AUTO_FREE char *path = xasprintf("%s/%s/snapshot.json", folder, *name);
        AUTO_BUFFER struct buffer text = {0};
        if ((result = file_read_at(AT_FDCWD, path, MAX_DESCRIPTION_BYTES, &text)) == -ENOENT)
            continue;
        if (result < 0)
            return error_set(error, -result, "cannot read %s: %s", path, strerror(-result));
        struct snapshot *snapshot = VECTOR_PUSH(out);
        if ((result = description_read(&text, snapshot)) == -EPROTONOSUPPORT)
            return error_set(error, -result, "%s is from a later release of bpfsbx", path);
        if (result < 0) {
            snapshot_free(snapshot);
            *snapshot = (struct snapshot){
                .name = xstrdup(""), .workspace = xstrdup(""), .state = SNAPSHOT_DAMAGED};
        }
        snapshot->folder = xstrdup(folder);
        snapshot->id = strtoull(*name, NULL, 10);
    }
    return 0;
}

static int compare_ages(const void *one, const void *other)
{
    uint64_t ids[] = {((const struct snapshot *)one)->id, ((const struct snapshot *)other)->id};
    return (ids[0] < ids[1]) - (ids[0] > ids[1]);
}

int store_list(const char *store, const char *folder_name, snapshot_list *out, struct error *error)
{
    AUTO(string_list_free) string_list names = {0};
    int result = folder_name ? 0 : tree_list(AT_FDCWD, store, &names);
    if (result < 0 && result != -ENOENT)
        return error_set(error, -result, "cannot list %s: %s", store, strerror(-result));
    if (folder_name)
        string_list_add(&names, folder_name);
    VECTOR_FOR_EACH (name, &names) {
        AUTO_FREE char *folder = path_join(store, *name);
        if ((result = list_folder(folder, out, error)) < 0)
            return result;
    }
    if (out->count)
        qsort(out->items, out->count, sizeof(struct snapshot), compare_ages);
    return 0;
}

int snapshot_create(int folder, struct snapshot *snapshot)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snapshot->id = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
    AUTO_FREE char *name = file_of(snapshot->id, "");
    return mkdirat(folder, name, 0700) < 0 ? -errno : 0;
}

static int replace_file(int folder, const struct snapshot *snapshot, const char *name,
                        const struct buffer *bytes)
{
    AUTO_FREE char *draft = file_of(snapshot->id, "new");
    AUTO_FREE char *path = file_of(snapshot->id, name);
    AUTO_CLOSE int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int result = fd < 0 ? -errno : file_write_all(fd, bytes->data, bytes->length);
    if (result == 0 && ((snapshot->state == SNAPSHOT_UNDOING && fdatasync(fd) < 0) ||
                        renameat(folder, draft, folder, path) < 0))
        return -errno;
    return result;
}

int snapshot_save(int folder, const struct snapshot *snapshot, const change_list *changes)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (changes)
        changes_write(changes, &bytes);
    int result = changes ? replace_file(folder, snapshot, "changes", &bytes) : 0;
    buffer_truncate(&bytes, 0);
    description_write(snapshot, &bytes);
    return result < 0 ? result : replace_file(folder, snapshot, "snapshot.json", &bytes);
}

int snapshot_sync(int folder, const struct snapshot *snapshot)
{
    VECTOR_FOR_EACH (needed, &snapshot->packs) {
        int result = pack_sync(folder, needed->pack);
        if (result < 0)
            return result;
    }
    AUTO_FREE char *name = file_of(snapshot->id, "");
    AUTO_CLOSE int own = openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Some file systems cannot do it for a directory. */
    return own < 0 || ((fsync(own) < 0 || fsync(folder) < 0) && errno != EINVAL) ? -errno : 0;
}

int snapshot_load_changes(int folder, const struct snapshot *snapshot, change_list *out)
{
    AUTO_FREE char *path = file_of(snapshot->id, "changes");
    AUTO_BUFFER struct buffer bytes = {0};
    int result = file_read_at(folder, path, SIZE_MAX, &bytes);
    return result < 0 ? result : changes_read(&bytes, out);
}

int snapshot_open_journal(int folder, const struct snapshot *snapshot, int flags)
{
    AUTO_FREE char *path = file_of(snapshot->id, "journal");
    int fd = openat(folder, path, flags | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

bool snapshot_is_running(int folder, const struct snapshot *snapshot)
{
    AUTO_CLOSE int journal = snapshot_open_journal(folder, snapshot, O_RDONLY);
    return snapshot->state == SNAPSHOT_OPEN && journal >= 0 &&
           flock(journal, LOCK_SH | LOCK_NB) < 0;
}

void snapshot_need_packs(int folder, struct snapshot *snapshot, const pack_uses *uses)
{
    VECTOR_FOR_EACH (use, uses)
        pack_uses_add(&snapshot->packs, use->pack, 0);
    VECTOR_FOR_EACH (needed, &snapshot->packs)
        if (!needed->bytes)
            needed->bytes = (uint64_t)pack_size(folder, needed->pack);
}

bool snapshot_is_whole(int folder, const struct snapshot *snapshot)
{
    VECTOR_FOR_EACH (needed, &snapshot->packs)
        if (pack_size(folder, needed->pack) != (int64_t)needed->bytes)
            return false;
    return true;
}

int snapshot_remove(int folder, uint64_t id)
{
    /* The description first: what lacks one is no snapshot, however far the rest gets. */
    AUTO_FREE char *description = file_of(id, "snapshot.json");
    AUTO_FREE char *name = xasprintf("%" PRIu64, id);
    (void)unlinkat(folder, description, 0);
    return tree_remove(folder, name);
}
