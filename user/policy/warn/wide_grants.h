/* Where a policy reads differently from how it acts; private to user/policy. */
#pragma once

#include "policy/builder.h"

/* value_warnings.c */
/* Words such as all and true, or none and false, in any case. A policy has no such keywords. */
bool word_means_all(const char *text);
bool word_means_none(const char *text);
/* These three take a value that has been accepted. The first tells if it is a list of sockets. */
bool warn_of_destination(struct policy_builder *builder, const char *origin, const char *text,
                         bool deny);
void warn_of_request(struct policy_builder *builder, const char *origin,
                     const struct request_rule *request);
void warn_of_variable(struct policy_builder *builder, const struct env_rule *rule);

/* path_mistakes.c */
/* The paths that seem to be written in this one; fewer than two if it seems to be one. */
string_list path_split_list(struct policy_builder *builder, const char *origin, const char *text,
                            bool is_folded);
/* Why the path is not read as it seems to be meant, and what to write. NULL if nothing is odd. */
char *path_find_mistake(struct policy_builder *builder, const char *origin, uint32_t effects,
                        const char *text, bool is_folded);
/* Resolves a path as a rule from this origin would. Its path is NULL if the text is not one. */
struct resolved path_resolve_text(struct policy_builder *builder, const char *origin,
                                  const char *text);

/* path_warnings.c: needs builder->written before its rules move into the policy. */
void warn_of_written_paths(struct policy_builder *builder);

/* overlap_warnings.c */
void warn_of_idle_grants(struct policy_builder *builder);
