#include "sandbox/event_sink.h"

#include <fcntl.h>
#include <poll.h>

#include "base/clock.h"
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

void journal_decision(void *context, const struct decision *decision)
{
    struct journal *journal = context;
    journal->verdicts[decision->verdict]++;
    logger_decision(journal->logger, decision);
    VECTOR_FOR_EACH (follower, &journal->followers)
        logger_decision(follower->logger, decision);
}

void journal_lost(void *context, uint64_t count)
{
    struct journal *journal = context;
    journal->lost += count;
    logger_lost(journal->logger, count);
    VECTOR_FOR_EACH (follower, &journal->followers)
        logger_lost(follower->logger, count);
}

void journal_reload(struct journal *journal, const struct reload_event *reload)
{
    logger_reload(journal->logger, reload);
    VECTOR_FOR_EACH (follower, &journal->followers)
        logger_reload(follower->logger, reload);
}

long long journal_denials(const struct journal *journal)
{
    return (long long)journal->verdicts[VERDICT_DENY] +
           (long long)journal->verdicts[VERDICT_WOULD_DENY];
}

static void drop_follower(struct journal *journal, struct follower *follower)
{
    logger_free(follower->logger);
    close_fd(&follower->socket);
    *follower = journal->followers.items[--journal->followers.count];
}

/* Before writing, or their loggers would report a broken pipe on the command's terminal. */
static void drop_gone_followers(struct journal *journal)
{
    for (size_t i = journal->followers.count; i--;) {
        struct follower *follower = &journal->followers.items[i];
        if (poll(&(struct pollfd){.fd = follower->socket, .events = POLLRDHUP}, 1, 0) > 0)
            drop_follower(journal, follower);
    }
}

int journal_flush(struct journal *journal)
{
    int wait_ms = logger_flush(journal->logger);
    drop_gone_followers(journal);
    VECTOR_FOR_EACH (follower, &journal->followers)
        wait_ms = clock_sooner(wait_ms, logger_flush(follower->logger));
    return wait_ms;
}

void journal_warning(struct journal *journal, const struct warning_event *warning)
{
    logger_warning(journal->logger, warning);
    drop_gone_followers(journal);
    VECTOR_FOR_EACH (follower, &journal->followers)
        logger_warning(follower->logger, warning);
}

void journal_end(struct journal *journal, const struct exit_event *end)
{
    logger_exit(journal->logger, end);
    drop_gone_followers(journal);
    VECTOR_FOR_EACH (follower, &journal->followers)
        logger_exit(follower->logger, end);
}

static struct logger *new_logger(const struct journal *journal, int fd)
{
    struct logger_options options = journal->options;
    options.fd = fd;
    struct logger *logger = logger_new(&options);
    VECTOR_FOR_EACH (credential, &journal->decoder.policy->credentials) {
        const char *secret = getenv(credential->variable);
        if (secret)
            logger_add_secret(logger, secret);
    }
    return logger;
}

void journal_add_follower(struct journal *journal, int socket)
{
    *VECTOR_PUSH(&journal->followers) = (struct follower){socket, new_logger(journal, socket)};
}

int journal_gateway_fd(const struct journal *journal, size_t index)
{
    const struct gateway_link *gateway = journal->gateways[index];
    return gateway && !journal->has_died[index] ? gateway_fd(gateway) : -1;
}

void journal_drain_gateways(struct journal *journal)
{
    for (size_t i = 0; i < GATEWAY_COUNT; i++) {
        struct error error;
        if (journal_gateway_fd(journal, i) < 0 ||
            gateway_drain(journal->gateways[i], journal_decision, journal, &error) == 0)
            continue;
        journal->has_died[i] = true;
        report("%s", error.text);
    }
}

void journal_stop_gateway(struct journal *journal, size_t index)
{
    gateway_stop(TAKE_PTR(journal->gateways[index]), journal_decision, journal);
    journal->has_died[index] = false;
}

void journal_add_routes(const struct journal *journal, struct plan_options *options)
{
    for (size_t i = 0; i < GATEWAY_COUNT && journal->gateways[i]; i++) {
        const struct gateway_ports *ports = gateway_ports(journal->gateways[i]);
        options->gateways[i] = (struct listening_ports){
            ports->relay, {ports->dns_udp4, ports->dns_tcp4, ports->dns_udp6, ports->dns_tcp6}};
        /* Both are given the same rules in the same order, so their routes are the same. */
        options->routes = gateway_routes(journal->gateways[i])->items;
        options->route_count = gateway_routes(journal->gateways[i])->count;
    }
}

static const char *name_of(void *context, const struct in6_addr *address)
{
    struct journal *journal = context;
    journal_drain_gateways(journal);
    /* With two gateways, one made-up address can stand for two names. */
    return journal->gateways[0] && !journal->gateways[1]
               ? gateway_name_of(journal->gateways[0], address)
               : NULL;
}

static void on_event(void *context, const struct event *event, size_t size)
{
    struct journal *journal = context;
    struct decision decision;
    if (decode_event(&journal->decoder, event, size, &decision))
        journal_decision(journal, &decision);
    else
        journal_lost(journal, 1);
}

struct keeper_listener journal_listener(struct journal *journal)
{
    return (struct keeper_listener){
        .on_event = on_event, .on_lost = journal_lost, .context = journal};
}

void journal_init(struct journal *journal, const struct policy *policy,
                  const struct logger_options *options)
{
    *journal = (struct journal){
        .options = *options,
        .decoder = {.policy = policy, .name_of = name_of, .context = journal},
    };
    journal->logger = new_logger(journal, options->fd);
}

void journal_free(struct journal *journal)
{
    while (journal->followers.count)
        drop_follower(journal, journal->followers.items);
    free(journal->followers.items);
    decoder_free(&journal->decoder);
    logger_free(TAKE_PTR(journal->logger));
}
