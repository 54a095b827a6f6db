/* Choosing the LSM programs that suit the running kernel, by its BTF. */
#pragma once

#include "base/error.h"

struct programs;

/* Call between opening the skeleton and loading it. */
int fit_to_kernel(struct programs *programs, struct error *error);
