#include "init/files/git_config.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/path.h"
#include "init/files/check.h"
#include "init/files/descriptor.h"
#include "init/files/git_branches.h"
#include "init/files/own.h"
#include "policy/pattern.h"

#define CONFIG "config"
#define LOCK "config.lock"

enum {
    MAX_CONFIG_BYTES = 4 << 20
};

struct config_lock {
    int directory;
    int file; /* the real lock, which stays empty until the text is accepted */
    int text; /* the memfd */
    struct stat status;
};

static VECTOR(struct config_lock) locks;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static bool is_only_protected(const struct policy *policy, const char *path)
{
    bool is_granted = false;
    bool is_protected = false;
    VECTOR_FOR_EACH (rule, &policy->files) {
        if (!pattern_covers(&rule->pattern, path))
            continue;
        if (rule->protection && !strcmp(rule->protection, PROTECTION_GIT_CONFIG))
            is_protected = true;
        else if (rule->effects & (FILE_DENY | FILE_DENY_WRITE))
            return false;
        is_granted = is_granted || rule->effects & FILE_WRITE;
    }
    return is_granted && is_protected;
}

bool git_config_is_lock(const struct caller *caller, const struct lookup *place)
{
    if (strcmp(place->name, LOCK) != 0 || place->is_unreachable || caller_mode(caller)->audit)
        return false;
    AUTO_FREE char *directory = path_parent(place->path);
    AUTO_FREE char *config = path_join(directory, CONFIG);
    return is_only_protected(caller_policy(caller), place->path) &&
           is_only_protected(caller_policy(caller), config);
}

static void lock_close(struct config_lock *lock)
{
    close_fd(&lock->directory);
    close_fd(&lock->file);
    close_fd(&lock->text);
}

int git_config_lock(const struct caller *caller, const struct lookup *place)
{
    AUTO(own_end) bool is_locked = own_begin(NULL, NULL);
    AUTO(lock_close)
    struct config_lock lock = {.directory = openat(place->parent, ".", O_PATH | O_CLOEXEC),
                               .file = -1,
                               .text = memfd_create(LOCK, MFD_CLOEXEC)};
    AUTO_CLOSE int for_task = fcntl(lock.text, F_DUPFD_CLOEXEC, 0);
    if (lock.directory < 0 || for_task < 0)
        return -EMFILE;
    lock.file = openat(lock.directory, LOCK, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (lock.file < 0 || fstat(lock.file, &lock.status) < 0)
        return -errno;
    pthread_mutex_lock(&mutex);
    *VECTOR_PUSH(&locks) = (struct config_lock){take_fd(&lock.directory), take_fd(&lock.file),
                                                take_fd(&lock.text), lock.status};
    pthread_mutex_unlock(&mutex);
    check_note_change(caller, OP_CREATE, place->path, NULL);
    check_note_change(caller, OP_WRITE, place->path, NULL);
    return take_fd(&for_task);
}

/* With `take`, the caller gets the lock's descriptors, and no other thread can find it. */
static bool find(const struct lookup *file, struct config_lock *take)
{
    bool is_found = false;
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; !is_found && i < locks.count; i++) {
        is_found = is_same_file(&locks.items[i].status, &file->status);
        if (is_found && take) {
            *take = locks.items[i];
            locks.items[i] = locks.items[--locks.count];
        }
    }
    pthread_mutex_unlock(&mutex);
    return is_found;
}

bool git_config_holds(const struct lookup *file)
{
    return find(file, NULL);
}

static void release(struct config_lock *lock)
{
    struct stat named;
    if (fstatat(lock->directory, LOCK, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
        is_same_file(&named, &lock->status))
        (void)unlinkat(lock->directory, LOCK, 0);
    lock_close(lock);
}

bool git_config_release(const struct lookup *file)
{
    AUTO(own_end) bool is_locked = own_begin(NULL, NULL);
    struct config_lock lock;
    if (!find(file, &lock))
        return false;
    release(&lock);
    return true;
}

static int install(const struct caller *caller, const struct config_lock *lock,
                   const struct lookup *config)
{
    AUTO_CLOSE int current = descriptor_reopen(caller->sandbox, config->object, O_RDONLY);
    AUTO_CLOSE int written = descriptor_reopen(caller->sandbox, lock->text, O_RDONLY);
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    if (file_read_fd(current, MAX_CONFIG_BYTES, &before) < 0 ||
        file_read_fd(written, MAX_CONFIG_BYTES, &after) < 0 ||
        !git_branches_accept(&before, &after))
        return GIT_CONFIG_UNHANDLED;
    int result = ftruncate(lock->file, 0) < 0 || lseek(lock->file, 0, SEEK_SET) < 0
                     ? -errno
                     : file_write_all(lock->file, after.data, after.length);
    if (result == 0 && (fchmod(lock->file, config->status.st_mode & ALLPERMS) < 0 ||
                        renameat(lock->directory, LOCK, lock->directory, CONFIG) < 0))
        return -errno;
    return result;
}

int git_config_commit(const struct caller *caller, const struct lookup *from,
                      const struct lookup *to)
{
    AUTO(own_end) bool is_locked = own_begin(NULL, NULL);
    struct config_lock lock;
    if (strcmp(to->name, CONFIG) != 0 || to->object < 0 || !S_ISREG(to->status.st_mode) ||
        !is_same_file(&from->parent_status, &to->parent_status) || !find(from, &lock))
        return GIT_CONFIG_UNHANDLED;
    int result = install(caller, &lock, to);
    if (result == 0) {
        lock_close(&lock);
        check_note_change(caller, OP_RENAME, from->path, to->path);
        return caller_decide(caller,
                             (struct decision){.op = OP_WRITE,
                                               .target = to->path,
                                               .reason = "only settings of branches changed"},
                             0);
    }
    /* git now removes its lock. */
    pthread_mutex_lock(&mutex);
    *VECTOR_PUSH(&locks) = lock;
    pthread_mutex_unlock(&mutex);
    return result;
}

void git_config_release_all(void)
{
    pthread_mutex_lock(&mutex);
    while (locks.count)
        release(&locks.items[--locks.count]);
    pthread_mutex_unlock(&mutex);
}
