/* bpfsbx-gateway answers a sandbox's DNS queries and relays its connections to allowed names. */
#include <ifaddrs.h>
#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/address.h"
#include "base/error.h"
#include "gateway/admission.h"
#include "gateway/channel.h"
#include "gateway/confine.h"
#include "gateway/connection.h"
#include "gateway/destination.h"
#include "gateway/hold.h"
#include "gateway/listeners.h"
#include "gateway/renewal.h"
#include "gateway/resolver.h"
#include "gateway/tls.h"

static void raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

/* Ignores loopback addresses, as getaddrinfo(3) does when it chooses which records to ask for. */
static bool has_only_ipv6(void)
{
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) < 0)
        return false;
    bool has_ipv4 = false;
    bool has_ipv6 = false;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
        if (family != AF_INET && family != AF_INET6)
            continue;
        struct in6_addr address = address_of_socket(each->ifa_addr);
        if (address_kind_of(&address) != ADDRESS_LOOPBACK)
            *(family == AF_INET ? &has_ipv4 : &has_ipv6) = true;
    }
    freeifaddrs(interfaces);
    return has_ipv6 && !has_ipv4;
}

static void begin_shutdown(struct gateway *gateway)
{
    listeners_close();
    event_base_loopexit(gateway->events, &(struct timeval){.tv_sec = GATEWAY_LINGER_MS / 1000});
    connection_drain_all(gateway);
    hold_release_all();
}

static void set_up(struct gateway *gateway)
{
    gateway->events = event_base_new();
    gateway->route_socket = destination_open_routes();
    if (!gateway->events || gateway->route_socket < 0)
        channel_fail("cannot set itself up: %s", strerror(errno));
    gateway->resolver =
        resolver_new(gateway->events, gateway->settings.resolv_conf, gateway->settings.audit);
    gateway->has_ipv4 = !has_only_ipv6();
    admission_set_up();
    renewal_set_up(gateway);
    /* jansson would seed its hash from /dev/urandom at first use, which seccomp forbids. */
    json_object_seed(0);
    channel_watch(gateway, begin_shutdown);
    listeners_serve(gateway);
}

int main(void)
{
    struct stat channel;
    if (fstat(GATEWAY_FD_CHANNEL, &channel) < 0 || !S_ISSOCK(channel.st_mode)) {
        report("bpfsbx-gateway is started by `bpfsbx exec`, when a policy allows a name");
        return EXIT_REFUSED;
    }
    confine_memory();
    /* fexecve(3) names the process after the descriptor's number. */
    prctl(PR_SET_NAME, "bpfsbx-gateway");
    signal(SIGPIPE, SIG_IGN);
    raise_file_limit();
    listeners_find();

    static struct gateway gateway;
    if (!channel_read_config(&gateway))
        return EXIT_SUCCESS;
    set_up(&gateway);
    confine_system_calls();
    /* The launcher waits for this exit, and the libraries' clean-up would only delay it. */
    _exit(event_base_dispatch(gateway.events) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
