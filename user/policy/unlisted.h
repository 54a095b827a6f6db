/* Which connections `network.unlisted: ask` puts to the user. */
#pragma once

#include "policy/model.h"

/* The log's "rule" for what an answer decided. */
#define RULE_OF_ANSWER "answer"

/*
 * Whether a connection to the name waits for an answer. With port 0, whether one to some port may.
 * It is true only for what `--net NAME:PORT` could allow, so the name is safe to print.
 */
bool unlisted_is_asked(const struct policy *policy, const char *name, uint16_t port);
