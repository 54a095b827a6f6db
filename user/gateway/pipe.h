/* Two streams joined in memory. One end wakes the other from the event loop, never by a call. */
#pragma once

#include "gateway/stream.h"

/* Neither end may move until it is closed. */
void pipe_open_end(struct stream *end, struct event_base *events, void wake(void *), void *context);
void pipe_join(struct stream *one, struct stream *other);
/* Has the other end's input fail when this one closes. The code becomes its reset_code. */
void pipe_fail(struct stream *end, uint32_t code);

/* The rest is for stream.c. */
bool pipe_receive(struct stream *end);
bool pipe_send(struct stream *end);
void pipe_shut(struct stream *end);
/* Hands over all that is still queued. */
void pipe_leave(struct stream *end);
