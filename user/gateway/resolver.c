#include "gateway/resolver.h"

#include <ares.h>
#include <string.h>

#include "base/address.h"
#include "gateway/channel.h"
#include "gateway/resolv_conf.h"

/* Later c-ares deprecates the only calls that Debian 12's has. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum {
    FIRST_TRY_MS = 2000,
    TRIES = 2,
    MAX_PENDING = 4096,
    MAX_REPLY_ADDRESSES = 64,
};

struct resolver {
    struct event_base *events;
    ares_channel ares;
    struct resolv_conf conf;
    struct event *timer;
    VECTOR(struct event *) sockets;
    size_t pending;
};

struct question {
    struct resolver *resolver;
    resolver_found_fn *on_found;
    resolver_reply_fn *on_reply;
    void *context;
};

static void set_timer(struct resolver *resolver)
{
    struct timeval wait;
    if (ares_timeout(resolver->ares, NULL, &wait))
        evtimer_add(resolver->timer, &wait);
    else
        evtimer_del(resolver->timer);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct resolver *resolver = context;
    ares_process_fd(resolver->ares, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    set_timer(resolver);
}

static void on_socket_change(void *context, ares_socket_t fd, int reads, int writes)
{
    struct resolver *resolver = context;
    VECTOR_FOR_EACH (watched, &resolver->sockets) {
        if (event_get_fd(*watched) == fd) {
            event_free(*watched);
            *watched = resolver->sockets.items[--resolver->sockets.count];
            break;
        }
    }
    if (!reads && !writes)
        return;
    short what = (short)(EV_PERSIST | (reads ? EV_READ : 0) | (writes ? EV_WRITE : 0));
    struct event *event = event_new(resolver->events, fd, what, on_event, resolver);
    event_add(event, NULL);
    *VECTOR_PUSH(&resolver->sockets) = event;
}

struct resolver *resolver_new(struct event_base *events, const char *resolv_conf, bool relays)
{
    struct resolver *resolver = xcalloc(1, sizeof(*resolver));
    resolver->events = events;
    resolver->timer = evtimer_new(events, on_event, resolver);
    resolver->conf = resolv_conf_read(resolv_conf);
    struct ares_options options = {
        .domains = resolver->conf.search_domains.items,
        .ndomains = (int)resolver->conf.search_domains.count,
        .ndots = (int)resolver->conf.ndots,
        .flags = ARES_FLAG_NOALIASES | (relays ? ARES_FLAG_NOCHECKRESP : 0),
        .timeout = FIRST_TRY_MS,
        .tries = TRIES,
        .lookups = "b",
        .sock_state_cb = on_socket_change,
        .sock_state_cb_data = resolver,
    };
    int mask = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS |
               ARES_OPT_SOCK_STATE_CB | (resolv_conf ? ARES_OPT_DOMAINS | ARES_OPT_NDOTS : 0);
    int status = ares_library_init(ARES_LIB_INIT_ALL);
    if (status || (status = ares_init_options(&resolver->ares, &options, mask)) ||
        (resolv_conf && (status = ares_set_servers_csv(resolver->ares, resolver->conf.servers))))
        channel_fail("cannot set up its resolver: %s", ares_strerror(status));
    return resolver;
}

static struct question *begin_question(struct question question)
{
    question.resolver->pending++;
    return memcpy(xcalloc(1, sizeof(question)), &question, sizeof(question));
}

static void on_addresses(void *context, int status, int timeouts, struct ares_addrinfo *found)
{
    (void)timeouts;
    AUTO_FREE struct question *question = context;
    question->resolver->pending--;
    address_list addresses = {0};
    for (const struct ares_addrinfo_node *node = found ? found->nodes : NULL; node;
         node = node->ai_next)
        *VECTOR_PUSH(&addresses) = address_of_socket(node->ai_addr);
    if (found)
        ares_freeaddrinfo(found);
    question->on_found(question->context, &addresses,
                       addresses.count ? NULL : ares_strerror(status ? status : ARES_ENODATA));
    free(addresses.items);
}

void resolver_look_up(struct resolver *resolver, const char *name, resolver_found_fn *on_found,
                      void *context)
{
    if (resolver->pending >= MAX_PENDING) {
        on_found(context, &(address_list){0}, "too many look-ups at once");
        return;
    }
    /* With a search domain after it, a dotted name would be some other host. */
    AUTO_FREE char *asked = xasprintf("%s%s", name, strchr(name, '.') ? "." : "");
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_socktype = SOCK_STREAM};
    ares_getaddrinfo(resolver->ares, asked, NULL, &hints, on_addresses,
                     begin_question((struct question){resolver, on_found, NULL, context}));
    set_timer(resolver);
}

static void on_raw_reply(void *context, int status, int timeouts, unsigned char *reply, int length)
{
    (void)timeouts;
    AUTO_FREE struct question *question = context;
    question->resolver->pending--;
    question->on_reply(question->context, reply, (size_t)length,
                       reply ? NULL : ares_strerror(status));
}

void resolver_forward(struct resolver *resolver, const uint8_t *query, size_t length,
                      resolver_reply_fn *on_reply, void *context)
{
    if (resolver->pending >= MAX_PENDING) {
        on_reply(context, NULL, 0, "too many look-ups at once");
        return;
    }
    ares_send(resolver->ares, query, (int)length, on_raw_reply,
              begin_question((struct question){resolver, NULL, on_reply, context}));
    set_timer(resolver);
}

size_t resolver_strip_search(const struct resolver *resolver, const char *name)
{
    size_t length = strlen(name);
    VECTOR_FOR_EACH (domain, &resolver->conf.search_domains) {
        size_t tail = strlen(*domain) + 1;
        if (length > tail && name[length - tail] == '.' &&
            !strcasecmp(name + length - tail + 1, *domain))
            return length - tail;
    }
    return 0;
}

bool resolver_searches_first(const struct resolver *resolver, size_t dots)
{
    return dots < resolver->conf.ndots;
}

void resolver_read_addresses(const uint8_t *reply, size_t length, address_list *out)
{
    struct ares_addrttl ipv4[MAX_REPLY_ADDRESSES];
    int count = MAX_REPLY_ADDRESSES;
    if (ares_parse_a_reply(reply, (int)length, NULL, ipv4, &count) == ARES_SUCCESS)
        for (int i = 0; i < count; i++)
            *VECTOR_PUSH(out) = address_from_ipv4(ntohl(ipv4[i].ipaddr.s_addr));

    struct ares_addr6ttl ipv6[MAX_REPLY_ADDRESSES];
    count = MAX_REPLY_ADDRESSES;
    if (ares_parse_aaaa_reply(reply, (int)length, NULL, ipv6, &count) == ARES_SUCCESS)
        for (int i = 0; i < count; i++)
            memcpy(VECTOR_PUSH(out), &ipv6[i].ip6addr, sizeof(struct in6_addr));
}
