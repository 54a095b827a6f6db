/*
 * Ownership, everywhere in user/: a pointer or descriptor passed as an argument is borrowed, and
 * one that is returned is the caller's, unless the declaration says otherwise. A local owner
 * carries an AUTO_ attribute and hands over with TAKE_PTR or take_fd.
 */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_FREE AUTO(cleanup_free)
#define AUTO_CLOSE AUTO(close_fd)
#define AUTO_CLOSEDIR AUTO(cleanup_closedir)
#define AUTO_FCLOSE AUTO(cleanup_fclose)

#define TAKE_PTR(pointer)                                                                          \
    ({                                                                                             \
        __typeof__(pointer) taken = (pointer);                                                     \
        (pointer) = NULL;                                                                          \
        taken;                                                                                     \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Keeps errno, so that it can run on an error path. */
static inline void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(take_fd(fd));
    errno = saved;
}

static inline void cleanup_free(void *pointer)
{
    free(*(void **)pointer);
}

static inline void cleanup_closedir(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

static inline void cleanup_fclose(FILE **stream)
{
    if (*stream)
        (void)fclose(*stream);
}
