/* The gateway's end of the channel. Writes block, so a slow launcher loses no decision. */
#pragma once

#include "gateway/gateway.h"

/* Blocks until the settings and the first rules are there. False if the channel closes first. */
bool channel_read_config(struct gateway *gateway);
/* Applies reloads from the event loop, and calls on_close when the launcher closes its end. */
void channel_watch(struct gateway *gateway, void on_close(struct gateway *));

void channel_send_text(enum gateway_message type, const char *text);
void channel_send_binding(const struct in6_addr *address, const char *name);
/*
 * Sets the time, and the rule if it is NULL. An allowed decision without an error is sent only if
 * the launcher asked for those. The client may be NULL, and the hold's number 0.
 */
void channel_report(const struct gateway *gateway, struct decision decision,
                    const struct gateway_client *client, uint32_t hold);
/* Whether the client must not learn of the decision before the launcher has found its task. */
bool channel_wants_hold(const struct gateway *gateway, const struct decision *decision);
void channel_ask(const struct gateway_question *question);
/* Sends the launcher the reason, and exits. */
_Noreturn void channel_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
