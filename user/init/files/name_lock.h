/*
 * rename(2) and unlink(2) take a name, not a descriptor. These locks keep other tasks from putting
 * something else at that name between the broker's check and its call.
 */
#pragma once

#include "init/files/lookup.h"

/* All zeroes holds nothing. */
struct name_lock {
    unsigned held[2]; /* each a lock's number + 1 */
};

/* Locks the names in one or two directories. `other` may be NULL. */
struct name_lock name_lock(const struct lookup *place, const struct lookup *other);
void name_unlock(struct name_lock *lock);

/* Locks every name, for a call that the kernel must resolve again, such as bind(2). */
void name_lock_all(void);
void name_unlock_all(void);
