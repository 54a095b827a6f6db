/*
 * Reads the gateway's settings from the caller's environment and files, which it cannot read
 * itself.
 */
#pragma once

#include "sandbox/gateway/link.h"
#include "sandbox/gateway/protocol.h"

enum {
    GATEWAY_MAX_FILE_BYTES = 8 << 20,
};

bool gateway_inspects(const struct policy *policy);
/* NULL if the variable is unset or empty. */
const char *gateway_variable(const struct gateway_options *options, const char *name);
/* Opens the file with the caller's rights. what names it in an error. */
int gateway_read_file(const struct gateway_options *options, const char *what, const char *path,
                      struct buffer *out, struct error *error);

bool gateway_uses_credential(const struct policy *policy, const struct credential *credential);
/* Takes white space off both ends. False unless at most one line of 16 KiB is left. */
bool gateway_trim_secret(struct buffer *text);
/* Adds each credential's placeholder to variables. It runs no command; see commands.h. */
int gateway_gather_secrets(const struct gateway_options *options, struct settings *settings,
                           string_list *variables, struct error *error);
int gateway_gather_proxy(const struct gateway_options *options, struct proxy *out,
                         struct error *error);
