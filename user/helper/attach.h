/* Attaching loaded programs. Each link is pinned in `directory`, which keeps it attached. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"

bool program_is_for_cgroup(const struct bpf_program *program);
int pin_in(const char *directory, const char *name, int fd, struct error *error);

/* libbpf's warning will be in `complaint`. */
int attach_all(struct bpf_object *object, int cgroup, const char *directory, const char *complaint,
               struct error *error);
/*
 * Puts each program in the place of its namesake. No hook is ever without one. After a failure some
 * of the old programs remain, and the call can be repeated.
 */
int attach_in_place(struct bpf_object *object, const char *directory, const char *complaint,
                    struct error *error);
