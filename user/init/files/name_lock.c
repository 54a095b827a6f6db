#include "init/files/name_lock.h"

#include <pthread.h>

enum {
    LOCK_COUNT = 61
};

/* Directories share them by inode number. They are always taken in rising order. */
static pthread_mutex_t locks[LOCK_COUNT] = {[0 ... LOCK_COUNT - 1] = PTHREAD_MUTEX_INITIALIZER};

static unsigned number_of(const struct lookup *place)
{
    return (unsigned)(place->parent_status.st_ino % LOCK_COUNT) + 1;
}

struct name_lock name_lock(const struct lookup *place, const struct lookup *other)
{
    unsigned one = number_of(place);
    unsigned two = other && number_of(other) != one ? number_of(other) : 0;
    struct name_lock lock = {{one < two ? one : two, one < two ? two : one}};
    for (size_t i = 0; i < ARRAY_SIZE(lock.held); i++)
        if (lock.held[i])
            pthread_mutex_lock(&locks[lock.held[i] - 1]);
    return lock;
}

void name_unlock(struct name_lock *lock)
{
    for (size_t i = 0; i < ARRAY_SIZE(lock->held); i++)
        if (lock->held[i])
            pthread_mutex_unlock(&locks[lock->held[i] - 1]);
    *lock = (struct name_lock){0};
}

void name_lock_all(void)
{
    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_lock(&locks[i]);
}

void name_unlock_all(void)
{
    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_unlock(&locks[i]);
}
