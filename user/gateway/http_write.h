/* Re-encodes parsed heads, so that the next hop sees the same framing as the gateway did. */
#pragma once

#include "base/buffer.h"
#include "gateway/http_head.h"
#include "gateway/queue.h"

/* The head's host must be set. */
void http_write_request(struct queue *out, const struct http_head *head);
void http_write_response(struct queue *out, const struct http_head *head);
/* Writes the fields that play no part in framing or routing, and then the empty line. */
void http_write_fields(struct queue *out, const struct http_head *head);

/* The gateway's own answer, with message as a plain text body. */
void http_write_refusal(struct queue *out, unsigned status, const char *message, bool with_body,
                        bool closes);
/* The answer to a push, in git's own protocol. */
void http_write_git_report(struct queue *out, const struct buffer *report, bool closes);
/* The same as a refusal with this HTTP status, as gRPC's response of trailers only. */
void http_write_grpc_refusal(struct queue *out, unsigned status, const char *message, bool closes);
