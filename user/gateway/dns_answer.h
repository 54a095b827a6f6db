/* Checks a query, and answers it: with a synthetic address, or in audit mode with the real one. */
#pragma once

#include "gateway/gateway.h"

/* A length of 0 means that no reply is due. */
typedef void dns_reply_fn(void *context, const uint8_t *reply, size_t length);

/* Calls send_reply exactly once, maybe before it returns. */
void dns_answer(struct gateway *gateway, const uint8_t *bytes, size_t length,
                const struct gateway_client *client, dns_reply_fn *send_reply, void *context);
