/* Destinations, requests and variables that are valid, but not read as they seem to be meant. */
#pragma once

#include "policy/builder.h"

/* Words such as all and true, or none and false, in any case. A policy has no such keywords. */
bool word_means_all(const char *text);
bool word_means_none(const char *text);
/* These three take a value that has been accepted. The first gives true for a list of sockets. */
bool warn_of_destination(struct policy_builder *builder, const char *origin, const char *text,
                         bool deny);
void warn_of_request(struct policy_builder *builder, const char *origin,
                     const struct request_rule *request);
void warn_of_variable(struct policy_builder *builder, const struct env_rule *rule);
