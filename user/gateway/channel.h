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
 * the launcher asked for those.
 */
void channel_report(const struct gateway *gateway, struct decision decision);
/* Sends the launcher the reason, and exits. */
_Noreturn void channel_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
