/* The engines' tables. Private to user/engine. */
#pragma once

#include "engine/engine.h"

extern const struct engine_operations bpf_operations;
extern const struct engine_operations landlock_operations;
