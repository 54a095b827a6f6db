/* Choosing the programs that suit the running kernel, by its BTF. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct programs;

/* The caller destroys `*out`, even after a failure. libbpf's warning will be in `complaint`. */
int open_for_kernel(struct programs **out, bool with_scopes, const char *complaint,
                    struct error *error);
