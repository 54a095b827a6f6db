/*
 * A policy's rules as fields of a message. Variables and credentials are never encoded, so a
 * process that is sent rules learns no secret. A reader sets the cursor's `overrun` on a bad rule.
 */
#pragma once

#include "ipc/fields.h"
#include "policy/model.h"

/* The workspace, the real home, the file rules and the lifted protections. */
void policy_write_file_rules(struct buffer *body, const struct policy *policy);
/* The caller builds the rule index, if it wants one. */
void policy_read_file_rules(struct cursor *body, struct policy *policy);

/* Addresses, names, abstract sockets and ports to listen on. */
void policy_write_network_rules(struct buffer *body, const struct policy *policy);
void policy_read_network_rules(struct cursor *body, struct policy *policy);
