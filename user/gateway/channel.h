/* The gateway's end of the channel. Writes block: a slow launcher loses no decision. */
#pragma once

#include "gateway/gateway.h"

/* Blocks until the settings and the first rules are there. False if the channel closes first. */
bool channel_read_config(struct gateway *gateway);
/* Takes new rules from now on, and calls on_close when the launcher is done. */
void channel_watch(struct gateway *gateway, void on_close(struct gateway *));

void channel_send_text(enum gateway_message type, const char *text);
void channel_send_binding(const struct in6_addr *address, const char *name);
/* Sets the time, and the rule if it is NULL. Plain allowed decisions go only where asked for. */
void channel_report(const struct gateway *gateway, struct decision decision);
_Noreturn void channel_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
