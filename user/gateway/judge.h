/* Decides one request. It holds the request back until the rules have seen enough of its body. */
#pragma once

#include "gateway/exchange.h"

/* The exchange's `text` holds the request's head. */
enum step judge_request(struct connection *connection);
/* Frees what the exchange holds for the decision. */
void judge_forget(struct exchange *exchange);
