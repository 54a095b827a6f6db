#include "init/processes/queues.h"

#include <fcntl.h>
#include <mqueue.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "init/processes/refusal.h"

struct queue {
    char *name;
    ino_t inode; /* tells it from a later queue with the same name */
};

static const struct refusal outside_queue = {.target = "outside message queue"};
/* Held from the look at a name until the call that depends on it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct queue) own;
static bool has_ended;

/* The C library's functions want a slash before the name, which the kernel does not get. */
static int open_queue(const char *name, int flags, mode_t mode, const struct mq_attr *attributes)
{
    long fd = syscall(SYS_mq_open, name, flags, mode, attributes);
    return fd < 0 ? -errno : (int)fd;
}

static int unlink_queue(const char *name)
{
    return syscall(SYS_mq_unlink, name) < 0 ? -errno : 0;
}

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) < 0 ? 0 : status.st_ino;
}

static struct queue *find(const char *name)
{
    VECTOR_FOR_EACH (queue, &own)
        if (!strcmp(queue->name, name))
            return queue;
    return NULL;
}

static void forget(const char *name)
{
    struct queue *queue = find(name);
    if (!queue)
        return;
    free(queue->name);
    *queue = own.items[--own.count];
}

/* 1 if the queue with this name is the sandbox's, 0 if it is not, or -errno. */
static int is_own(const char *name)
{
    const struct queue *queue = find(name);
    AUTO_CLOSE int fd = open_queue(name, O_RDONLY, 0, NULL);
    /* A queue whose mode keeps its owner from reading can be known by its name alone. */
    if (fd == -EACCES)
        return queue != NULL;
    return fd < 0 ? fd : queue && queue->inode == inode_of(fd);
}

/* O_EXCL is the only way to know that the queue is new. */
static int open_or_create(const char *name, int flags, mode_t mode,
                          const struct mq_attr *attributes)
{
    for (;;) {
        int fd = flags & O_CREAT ? open_queue(name, flags | O_EXCL, mode, attributes) : -EEXIST;
        if (fd >= 0) {
            forget(name);
            *VECTOR_PUSH(&own) = (struct queue){xstrdup(name), inode_of(fd)};
        }
        if (fd != -EEXIST || (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
            return fd;
        fd = open_queue(name, flags & ~O_CREAT, 0, NULL);
        if (fd != -ENOENT || !(flags & O_CREAT))
            return fd;
    }
}

long queues_open(struct caller *caller)
{
    char name[PATH_MAX];
    struct mq_attr attributes;
    uint64_t address = caller_argument(caller, 3);
    int result = address ? caller_read(caller, address, &attributes, sizeof(attributes)) : 0;
    if (result < 0 ||
        (result = caller_read_text(caller, caller_argument(caller, 0), name, sizeof(name))) < 0)
        return result;
    caller_adopt_umask(caller);
    pthread_mutex_lock(&lock);
    AUTO_CLOSE int fd =
        has_ended ? -ESRCH
                  : open_or_create(name, caller_int(caller, 1), (mode_t)caller_argument(caller, 2),
                                   address ? &attributes : NULL);
    const struct queue *queue = fd < 0 ? NULL : find(name);
    bool is_outside = fd >= 0 && (!queue || queue->inode != inode_of(fd));
    pthread_mutex_unlock(&lock);
    if (is_outside && refusal_log(caller, &outside_queue, EACCES) != CALLER_CONTINUE)
        return -EACCES;
    return fd < 0 ? fd : caller_return_fd(caller, take_fd(&fd), O_CLOEXEC);
}

long queues_unlink(struct caller *caller)
{
    char name[PATH_MAX];
    int result = caller_read_text(caller, caller_argument(caller, 0), name, sizeof(name));
    if (result < 0)
        return result;
    pthread_mutex_lock(&lock);
    int found = is_own(name);
    result = found > 0 ? unlink_queue(name) : found;
    if (result == 0 || result == -ENOENT)
        forget(name);
    pthread_mutex_unlock(&lock);
    return found ? result : refusal_log(caller, &outside_queue, EACCES);
}

void queues_remove_own(void)
{
    pthread_mutex_lock(&lock);
    has_ended = true;
    VECTOR_FOR_EACH (queue, &own)
        if (is_own(queue->name) > 0)
            (void)unlink_queue(queue->name);
    pthread_mutex_unlock(&lock);
}
