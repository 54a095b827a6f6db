/* The terminals that a command can write to, where no question may be put. */
#pragma once

#include <stdbool.h>

#include "base/descriptors.h"

struct shared_terminals {
    unsigned devices[STDIO_COUNT + 1]; /* 0 for none */
};

/* This process's standard streams and controlling terminal. */
struct shared_terminals shared_terminals_find(void);
bool shared_terminals_have(const struct shared_terminals *terminals, unsigned long device);
