#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* Appends words for the arguments of socket(), such as "inet raw protocol 1". */
void socket_kind_describe(struct buffer *out, uint32_t family, uint32_t type, uint32_t protocol);
