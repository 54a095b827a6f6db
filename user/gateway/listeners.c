#include "gateway/listeners.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "gateway/admission.h"
#include "gateway/channel.h"
#include "gateway/connection.h"
#include "gateway/dns_server.h"

static struct listener {
    int fd;
    bool is_inherited;
    void (*adopt)(struct gateway *, int fd, const struct arrival *); /* NULL for datagrams */
    struct gateway *gateway;
    struct event *event;
} listeners[] = {
    {.fd = GATEWAY_FD_RELAY, .adopt = connection_adopt},
    {.fd = GATEWAY_FD_DNS_TCP4, .adopt = dns_server_adopt},
    {.fd = GATEWAY_FD_DNS_TCP6, .adopt = dns_server_adopt},
    {.fd = GATEWAY_FD_DNS_UDP4},
    {.fd = GATEWAY_FD_DNS_UDP6},
};

/* Closed when descriptors run out, so that accept(2) can take a connection and refuse it. */
static int spare_fd = -1;

void listeners_find(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(listeners); i++)
        listeners[i].is_inherited = fcntl(listeners[i].fd, F_GETFD) >= 0;
    spare_fd = dup(GATEWAY_FD_CHANNEL);
}

static bool accept_one(const struct listener *listener)
{
    union socket_address sender = {.v6 = {0}};
    struct arrival arrival;
    int fd = accept4(listener->fd, &sender.any, &(socklen_t){sizeof(sender)}, SOCK_NONBLOCK);
    if (fd >= 0 && !admission_of_connection(listener->gateway, fd, &sender.any, &arrival)) {
        close(fd);
    } else if (fd >= 0) {
        listener->adopt(listener->gateway, fd, &arrival);
    } else if (errno == EMFILE || errno == ENFILE) {
        close_fd(&spare_fd);
        int refused = accept4(listener->fd, NULL, NULL, 0);
        close_fd(&refused);
        spare_fd = dup(GATEWAY_FD_CHANNEL);
        channel_report(listener->gateway,
                       (struct decision){.op = OP_CONNECT,
                                         .target = "gateway",
                                         .error = "it is at its limit of open files"},
                       NULL, 0);
    }
    return fd >= 0;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    const struct listener *listener = context;
    if (listener->adopt)
        accept_one(listener);
    else
        dns_server_read_datagram(listener->gateway, fd);
}

void listeners_serve(struct gateway *gateway)
{
    for (struct listener *each = listeners; each < listeners + ARRAY_SIZE(listeners); each++) {
        if (!each->is_inherited)
            continue;
        each->gateway = gateway;
        each->event = event_new(gateway->events, each->fd, EV_READ | EV_PERSIST, on_readable, each);
        if (!each->event || event_add(each->event, NULL) < 0)
            channel_fail("cannot watch its listeners");
    }
}

void listeners_close(void)
{
    for (struct listener *each = listeners; each < listeners + ARRAY_SIZE(listeners); each++) {
        if (!each->event)
            continue;
        event_free(TAKE_PTR(each->event));
        while (each->adopt && accept_one(each))
            ;
        /* A reply may still be due on a datagram socket, whose number must not be reused. */
        if (each->adopt)
            close(each->fd);
    }
}
