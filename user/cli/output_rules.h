/* A policy's rules on stdout, each with its origin. */
#pragma once

#include <jansson.h>

#include "policy/model.h"

/* Its warnings follow on stderr. */
void output_rules(const struct policy *policy);
json_t *output_json_rules(const struct policy *policy);
