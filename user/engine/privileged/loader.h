/* Loading and attaching this build's programs. Each call runs bpfsbx-helper, which has libbpf. */
#pragma once

#include "engine/privileged/programs.h"

/* `lock` is from pins_lock. Leaves nothing behind if it fails. */
int loader_load(int lock, bool with_scopes, struct error *error);
/* Attaches what only scopes need, such as network programs at the root cgroup, if it is missing. */
int loader_attach_to_host(struct error *error);
