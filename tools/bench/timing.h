#pragma once

#include <err.h>
#include <stdint.h>
#include <time.h>

#define SECOND UINT64_C(1000000000)

static inline long must(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static inline uint64_t now(void)
{
    struct timespec time;
    must(clock_gettime(CLOCK_MONOTONIC, &time), "clock_gettime");
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}
