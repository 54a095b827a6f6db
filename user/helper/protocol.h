/* Reading requests that any user may send. Each must already fit its row of the table in serve.c.
 */
#pragma once

#include "engine/helper/protocol.h"

/* Fills in the record's name and run directory. -EPROTONOSUPPORT for another build's request. */
int message_read_open(const struct message *message, struct slot_record *record,
                      struct error *error);
bool message_read_limit(const struct message *message, struct limit_request *out);
bool message_read_limits(const struct message *message, struct limit_values *out);
/* NULL if malformed. It checks only the form: plan_install confines a plan to its own sandbox. */
struct compiled_plan *message_take_plan(struct message *message);
/* Leaves the pidfd in the message. */
struct inherited_files message_take_inherited(struct message *message);
