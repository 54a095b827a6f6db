/* Reads the policy files, profiles and flags of a request into a builder. */
#pragma once

#include "policy/builder.h"

int reader_read_request(struct policy_builder *builder, struct error *error);
