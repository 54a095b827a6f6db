/* The monotonic clock, and time-outs in milliseconds as poll(2) takes them: -1 is no limit. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <time.h>

static inline uint64_t clock_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static inline int clock_until(uint64_t deadline_ms)
{
    uint64_t now = clock_now_ms();
    if (deadline_ms <= now)
        return 0;
    return deadline_ms - now > INT_MAX ? INT_MAX : (int)(deadline_ms - now);
}

static inline int clock_sooner(int one, int other)
{
    return one < 0 || (other >= 0 && other < one) ? other : one;
}
