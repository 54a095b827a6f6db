#include "sandbox/journal.h"

#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "base/tree.h"

int journal_open_log(const char *path, struct error *error)
{
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY;
    /* A name for one of our own descriptors is a symlink that no sandbox can have planted. */
    bool is_descriptor = path_covers("/dev", path) || path_covers("/proc", path);
    int fd = is_descriptor && !path_covers("/dev/shm", path)
                 ? open(path, flags | O_CLOEXEC, 0600)
                 : tree_open(AT_FDCWD, path, flags, 0600);
    return fd < 0 ? error_errno(error, "cannot open the log %s", path) : fd;
}

static void on_gateway_decision(void *context, const struct decision *decision)
{
    logger_decision(((struct journal *)context)->logger, decision);
}

int journal_gateway_fd(const struct journal *journal)
{
    return journal->gateway && !journal->gateway_has_died ? gateway_fd(journal->gateway) : -1;
}

void journal_drain_gateway(struct journal *journal)
{
    struct error error;
    if (journal_gateway_fd(journal) < 0 ||
        gateway_drain(journal->gateway, on_gateway_decision, journal, &error) == 0)
        return;
    journal->gateway_has_died = true;
    report("%s", error.text);
}

void journal_stop_gateway(struct journal *journal)
{
    gateway_stop(TAKE_PTR(journal->gateway), on_gateway_decision, journal);
}

void journal_add_routes(const struct journal *journal, struct plan_options *options)
{
    if (!journal->gateway)
        return;
    const struct gateway_ports *ports = gateway_ports(journal->gateway);
    options->routes = gateway_routes(journal->gateway)->items;
    options->route_count = gateway_routes(journal->gateway)->count;
    options->gateway_port = ports->relay;
    const uint16_t dns[] = {ports->dns_udp4, ports->dns_tcp4, ports->dns_udp6, ports->dns_tcp6};
    memcpy(options->dns_ports, dns, sizeof(dns));
}

static const char *name_of(void *context, const struct in6_addr *address)
{
    struct journal *journal = context;
    journal_drain_gateway(journal);
    return journal->gateway ? gateway_name_of(journal->gateway, address) : NULL;
}

static void on_event(void *context, const struct event *event, size_t size)
{
    struct journal *journal = context;
    struct decision decision;
    if (decode_event(&journal->decoder, event, size, &decision))
        logger_decision(journal->logger, &decision);
    else
        logger_lost(journal->logger, 1);
}

static void on_lost(void *context, uint64_t count)
{
    logger_lost(((struct journal *)context)->logger, count);
}

struct keeper_listener journal_listener(struct journal *journal)
{
    return (struct keeper_listener){.on_event = on_event, .on_lost = on_lost, .context = journal};
}

void journal_init(struct journal *journal, const struct policy *policy,
                  const struct logger_options *options)
{
    *journal = (struct journal){
        .logger = logger_new(options),
        .decoder = {.policy = policy,
                    .audit = options->audit,
                    .name_of = name_of,
                    .context = journal},
    };
    VECTOR_FOR_EACH (credential, &policy->credentials) {
        const char *secret = getenv(credential->variable);
        if (secret)
            logger_add_secret(journal->logger, secret);
    }
}

void journal_free(struct journal *journal)
{
    decoder_free(&journal->decoder);
    logger_free(TAKE_PTR(journal->logger));
}
