/* For fuzzers that check that an input leaks no descriptor. */
#pragma once

#include <dirent.h>

#include "base/cleanup.h"

static inline size_t count_open(void)
{
    AUTO_CLOSEDIR DIR *directory = opendir("/proc/self/fd");
    size_t count = 0;
    while (directory && readdir(directory))
        count++;
    return count;
}
