/* Reads a request's body as JSON, and matches it against an entry's `json`. */
#pragma once

#include <jansson.h>

#include "policy/request/fit.h"

/* NULL if the body is refused or more of it is needed, which `fit` then says. */
json_t *json_body_parse(const struct request_facts *facts, struct request_fit *fit);
/* `element` is the body, or one element of a batch. Refuses in `fit` if it is false. */
bool json_body_fit(const struct request_rule *entry, json_t *element, struct request_fit *fit);
/* Whether a URL's query has a key that the entry judges. Some frameworks merge the two. */
bool json_body_is_shadowed(const struct request_rule *entry, const char *query);
