/*
 * Reads the gateway's settings from the caller's environment and files, which it cannot read
 * itself.
 */
#pragma once

#include "sandbox/gateway/link.h"
#include "sandbox/gateway/protocol.h"

bool gateway_inspects(const struct policy *policy);
/* NULL if the variable is unset or empty. */
const char *gateway_variable(const struct gateway_options *options, const char *name);
/* Opens the file with the caller's rights. what names it in an error. */
int gateway_read_file(const struct gateway_options *options, const char *what, const char *path,
                      struct buffer *out, struct error *error);

/* Adds each credential's placeholder to variables. */
int gateway_gather_secrets(const struct gateway_options *options, struct settings *settings,
                           string_list *variables, struct error *error);
int gateway_gather_proxy(const struct gateway_options *options, struct proxy *out,
                         struct error *error);
