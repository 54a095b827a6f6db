/* A Connection header names fields that a proxy must not forward (RFC 9110, 7.6.1). */
#pragma once

#include "base/buffer.h"
#include "gateway/http_head.h"

/* Replaces names with what the head's Connection headers list. The list covers its trailers too. */
void http_hop_read_names(const struct http_head *head, struct buffer *names);
/* Gives HTTP_FIELD_HOP to each listed field whose role is HTTP_FIELD_OTHER. */
void http_hop_drop_named(struct http_head *head, const struct buffer *names);
