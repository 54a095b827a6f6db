/* Saying why this kernel cannot run the BPF engine, and what to do about it. */
#pragma once

#include "engine/engine.h"

/* Fails if what the kernel tells of itself already rules the engine out. */
int support_check(enum engine_kind kind, struct error *error);
int support_explain_missing(struct error *error);
/* For when the programs did not load, with libbpf's last words on it. */
int support_explain_load(int code, const char *details, struct error *error);
/* For when they loaded, and yet let the canary through. */
int support_explain_inert(struct error *error);
