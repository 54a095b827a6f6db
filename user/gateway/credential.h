/* Replaces placeholders with secrets, detects other credentials, and masks secrets in responses. */
#pragma once

#include "gateway/http_head.h"
#include "sandbox/gateway/protocol.h"

/* NULL unless the gateway holds that credential's secret. */
struct secret *credential_find(const struct settings *settings, const char *name);
/*
 * If the value is exactly the placeholder in its format, appends the real value and returns true.
 */
bool credential_substitute(const struct secret *secret, const char *value, struct buffer *out);

/* Appends the header's value for a request that has no placeholder. */
void credential_format(const struct secret *secret, struct buffer *out);

/* Whether servers commonly take a login from this header, or a policy's credential uses it. */
bool credential_in_field(const struct settings *settings, const struct http_field *field);
bool credential_in_query(const char *target);

/* Overwrites each secret in the text with stars. sent is the last header value made, or "". */
void credential_mask(const struct settings *settings, const char *sent, char *text);
