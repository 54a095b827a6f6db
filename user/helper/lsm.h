/* Finding out whether this kernel runs BPF-LSM programs. engine/bpf/support.h asks for it. */
#pragma once

#include "engine/bpf/support.h"

/* Reads only the kernel's BTF, and gives LSM_UNTRIED or LSM_NOT_BUILT. */
enum lsm_state lsm_find(void);
/* The helper's side of support_try_lsm and support_require_lsm. */
enum lsm_state lsm_try(void);
int lsm_require(struct error *error);

/* Fails if what the kernel tells of itself already rules the engine out. */
int lsm_check(struct error *error);
int lsm_explain_missing(struct error *error);
/* For when programs did not load. `details` is libbpf's first warning. */
int lsm_explain_load(int code, const char *details, struct error *error);
