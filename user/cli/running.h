/* Finding running sandboxes and host scopes, for ps, kill, reload and log. */
#pragma once

#include "sandbox/control.h"

/* A JSON array of all that the caller may see. */
int running_list(json_t **out, struct error *error);
/*
 * Sends a request to the sandbox or scope that the first word names, or to CONTROL_DAEMON. Gives
 * the connection once it has agreed, or -errno.
 */
int running_ask(enum control_message type, const string_list *words, struct error *error);
/* Whether the caller has a sandbox of this name. */
bool running_has(const char *name);
/* Sends MESSAGE_ENTER. Gives the connection and the reply, or -errno. */
int running_enter(const char *name, struct message *welcome, struct error *error);
/* Prints, once, what an ended sandbox of this name had no one to tell. */
void running_print_last_report(const char *name);
