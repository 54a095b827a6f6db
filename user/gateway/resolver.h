/* Asks the system's resolvers, through c-ares. A callback may run before its call returns. */
#pragma once

#include <event2/event.h>
#include <netinet/in.h>
#include <stdbool.h>

#include "base/alloc.h"

struct resolver;

typedef VECTOR(struct in6_addr) address_list;

/* failure is NULL, or the cause. */
typedef void resolver_found_fn(void *context, const address_list *addresses, const char *failure);
typedef void resolver_reply_fn(void *context, uint8_t *reply, size_t length, const char *failure);

/*
 * Reads resolv.conf, unless given its text; it opens no file afterwards. With `relays`, a server's
 * error reply is passed on and not retried.
 */
struct resolver *resolver_new(struct event_base *events, const char *resolv_conf, bool relays);
void resolver_look_up(struct resolver *resolver, const char *name, resolver_found_fn *on_found,
                      void *context);
void resolver_forward(struct resolver *resolver, const uint8_t *query, size_t length,
                      resolver_reply_fn *on_reply, void *context);
/* The length of name without a search domain at its end, or 0 if it ends in none. */
size_t resolver_strip_search(const struct resolver *resolver, const char *name);
/* Whether libc tries the search domains before a name with this many dots. */
bool resolver_searches_first(const struct resolver *resolver, size_t dots);
/* Appends the addresses in a reply to an A or AAAA query. */
void resolver_read_addresses(const uint8_t *reply, size_t length, address_list *out);
