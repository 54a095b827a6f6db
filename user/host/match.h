/* A scope's `match` and `exempt`. */
#pragma once

#include "host/config.h"
#include "policy/document.h"

/* what is "match" or "an exemption". */
int host_match_read(const struct node *map, const char *what, struct host_match *out,
                    struct error *error);
void host_match_free(struct host_match *match);
