#include "sandbox/event_sink.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/tree.h"
#include "sandbox/broker_decision.h"

static int copy_own_socket(const char *path)
{
    int number = strcmp(path, "/dev/stdout") == 0   ? STDOUT_FILENO
                 : strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO
                                                    : (int)strtol(path_name(path), NULL, 10);
    struct stat named;
    struct stat own;
    if (stat(path, &named) == 0 && fstat(number, &own) == 0 && S_ISSOCK(own.st_mode) &&
        named.st_dev == own.st_dev && named.st_ino == own.st_ino)
        return fcntl(number, F_DUPFD_CLOEXEC, 0);
    errno = ENXIO;
    return -1;
}

int event_sink_open_log(const char *path, struct error *error)
{
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY;
    /* A name for one of our own descriptors is a symlink that no sandbox can have planted. */
    bool is_descriptor = path_covers("/dev", path) || path_covers("/proc", path);
    int fd = is_descriptor && !path_covers("/dev/shm", path)
                 ? open(path, flags | O_CLOEXEC, 0600)
                 : tree_open(AT_FDCWD, path, flags, 0600);
    /* A socket cannot be opened again, and Node gives its children nothing else. */
    if (fd < 0 && errno == ENXIO && is_descriptor)
        fd = copy_own_socket(path);
    return fd < 0 ? error_errno(error, "cannot open the log %s", path) : fd;
}

void event_sink_decision(void *context, const struct decision *decision)
{
    struct event_sink *sink = context;
    if (sink->recorder) {
        recorder_note(sink->recorder, decision);
        /* The engine has reported it for the snapshot alone. */
        if (decision->verdict == VERDICT_ALLOW && op_is_on_file(decision->op) &&
            !sink->options.log_allowed)
            return;
    }
    struct decision observed;
    if (sink->observer.context) {
        observed = *decision;
        sink->observer.on_decision(sink->observer.context, &observed);
        decision = &observed;
    }
    sink->verdicts[decision->verdict]++;
    logger_decision(sink->logger, decision);
    VECTOR_FOR_EACH (follower, &sink->followers)
        logger_decision(follower->logger, decision);
}

void event_sink_lost(void *context, uint64_t count)
{
    struct event_sink *sink = context;
    if (sink->observer.context)
        sink->observer.on_lost(sink->observer.context, count);
    if (sink->recorder)
        recorder_note_lost(sink->recorder);
    sink->lost += count;
    logger_lost(sink->logger, count);
    VECTOR_FOR_EACH (follower, &sink->followers)
        logger_lost(follower->logger, count);
}

void event_sink_reload(struct event_sink *sink, const struct reload_event *reload)
{
    logger_reload(sink->logger, reload);
    VECTOR_FOR_EACH (follower, &sink->followers)
        logger_reload(follower->logger, reload);
}

long long event_sink_denials(const struct event_sink *sink)
{
    return (long long)sink->verdicts[VERDICT_DENY] + (long long)sink->verdicts[VERDICT_WOULD_DENY];
}

static void drop_follower(struct event_sink *sink, struct follower *follower)
{
    logger_free(follower->logger);
    close_fd(&follower->socket);
    *follower = sink->followers.items[--sink->followers.count];
}

/* Before writing, or their loggers would report a broken pipe on the command's terminal. */
static void drop_gone_followers(struct event_sink *sink)
{
    for (size_t i = sink->followers.count; i--;) {
        struct follower *follower = &sink->followers.items[i];
        if (poll(&(struct pollfd){.fd = follower->socket, .events = POLLRDHUP}, 1, 0) > 0)
            drop_follower(sink, follower);
    }
}

int event_sink_flush(struct event_sink *sink)
{
    int wait_ms = logger_flush(sink->logger);
    drop_gone_followers(sink);
    VECTOR_FOR_EACH (follower, &sink->followers)
        wait_ms = clock_sooner(wait_ms, logger_flush(follower->logger));
    return wait_ms;
}

void event_sink_warning(struct event_sink *sink, const struct warning_event *warning)
{
    if (sink->observer.context)
        sink->observer.on_warning(sink->observer.context, warning);
    logger_warning(sink->logger, warning);
    drop_gone_followers(sink);
    VECTOR_FOR_EACH (follower, &sink->followers)
        logger_warning(follower->logger, warning);
}

void event_sink_end(struct event_sink *sink, const struct exit_event *end)
{
    logger_exit(sink->logger, end);
    drop_gone_followers(sink);
    VECTOR_FOR_EACH (follower, &sink->followers)
        logger_exit(follower->logger, end);
}

void event_sink_command(struct event_sink *sink, const struct command_start_event *start)
{
    logger_command(sink->logger, start);
    drop_gone_followers(sink);
    VECTOR_FOR_EACH (follower, &sink->followers)
        logger_command(follower->logger, start);
}

void event_sink_command_end(struct event_sink *sink, uint32_t id, const struct exit_event *end)
{
    logger_command_end(sink->logger, id, end);
    drop_gone_followers(sink);
    VECTOR_FOR_EACH (follower, &sink->followers)
        logger_command_end(follower->logger, id, end);
}

string_list event_sink_secrets(const struct event_sink *sink)
{
    string_list secrets = {0};
    VECTOR_FOR_EACH (credential, &sink->decoder.policy->credentials) {
        const char *secret =
            credential->variable ? getenv(credential->variable) : credential->value;
        if (secret)
            string_list_add(&secrets, secret);
    }
    return secrets;
}

static struct logger *new_logger(const struct event_sink *sink, int fd)
{
    struct logger_options options = sink->options;
    options.fd = fd;
    struct logger *logger = logger_new(&options);
    AUTO(string_list_free) string_list secrets = event_sink_secrets(sink);
    VECTOR_FOR_EACH (secret, &secrets)
        logger_add_secret(logger, *secret);
    return logger;
}

struct logger *event_sink_add_follower(struct event_sink *sink, int socket)
{
    struct logger *logger = new_logger(sink, socket);
    *VECTOR_PUSH(&sink->followers) = (struct follower){socket, logger};
    return logger;
}

void event_sink_ask(struct event_sink *sink, const struct ask_event *ask)
{
    logger_ask(sink->logger, ask);
    drop_gone_followers(sink);
    VECTOR_FOR_EACH (follower, &sink->followers)
        logger_ask(follower->logger, ask);
}

void event_sink_write_ask(const struct event_sink *sink, int fd, const struct ask_event *ask)
{
    struct logger *logger = new_logger(sink, fd);
    logger_ask(logger, ask);
    logger_free(logger);
}

int event_sink_gateway_fd(const struct event_sink *sink, size_t index)
{
    const struct gateway_link *gateway = sink->gateways[index];
    return gateway && !sink->has_died[index] ? gateway_fd(gateway) : -1;
}

void event_sink_drain_gateways(struct event_sink *sink)
{
    for (size_t i = 0; i < GATEWAY_COUNT; i++) {
        struct error error;
        if (event_sink_gateway_fd(sink, i) < 0 ||
            gateway_drain(sink->gateways[i], event_sink_decision, sink, &error) == 0)
            continue;
        sink->has_died[i] = true;
        sink->gateway_failure = error;
        report("%s", error.text);
        /* The commands of a sandbox that stays do not share the launcher's stderr. */
        struct warning_event warning = event_sink_gateway_warning(sink);
        if (sink->observer.context)
            event_sink_warning(sink, &warning);
    }
}

struct warning_event event_sink_gateway_warning(const struct event_sink *sink)
{
    return (struct warning_event){"gateway-stopped", "bpfsbx-gateway", sink->gateway_failure.text};
}

void event_sink_stop_gateway(struct event_sink *sink, size_t index)
{
    gateway_stop(TAKE_PTR(sink->gateways[index]), event_sink_decision, sink);
    sink->has_died[index] = false;
}

struct gateway_routing event_sink_routing(const struct event_sink *sink)
{
    struct gateway_routing routing = {0};
    for (size_t i = 0; i < GATEWAY_COUNT && sink->gateways[i]; i++) {
        const struct gateway_ports *ports = gateway_ports(sink->gateways[i]);
        routing.gateways[i] = (struct listening_ports){
            ports->relay, {ports->dns_udp4, ports->dns_tcp4, ports->dns_udp6, ports->dns_tcp6}};
        /* Both are given the same rules in the same order, so their routes are the same. */
        routing.routes = gateway_routes(sink->gateways[i])->items;
        routing.route_count = gateway_routes(sink->gateways[i])->count;
    }
    if (sink->gateways[0])
        routing.ticket = *gateway_ticket(sink->gateways[0]);
    return routing;
}

static const char *name_of(void *context, const struct in6_addr *address)
{
    struct event_sink *sink = context;
    event_sink_drain_gateways(sink);
    /* With two gateways, one made-up address can stand for two names. */
    return sink->gateways[0] && !sink->gateways[1] ? gateway_name_of(sink->gateways[0], address)
                                                   : NULL;
}

static void on_event(void *context, const struct event *event, size_t size)
{
    struct event_sink *sink = context;
    struct decision decision;
    if (decode_event(&sink->decoder, event, size, &decision))
        event_sink_decision(sink, &decision);
    else
        event_sink_lost(sink, 1);
}

static void on_broker_decision(void *context, const struct decision *decision)
{
    struct event_sink *sink = context;
    struct decision completed = *decision;
    broker_decision_complete(&sink->decoder, &completed);
    event_sink_decision(sink, &completed);
}

struct engine_listener event_sink_listener(struct event_sink *sink)
{
    return (struct engine_listener){.on_decision = on_broker_decision,
                                    .on_kernel_event = on_event,
                                    .on_lost = event_sink_lost,
                                    .context = sink};
}

void event_sink_init(struct event_sink *sink, const struct policy *policy,
                     const struct logger_options *options)
{
    *sink = (struct event_sink){
        .options = *options,
        .decoder = {.policy = policy, .name_of = name_of, .context = sink},
    };
    sink->logger = new_logger(sink, options->fd);
}

void event_sink_drop_followers(struct event_sink *sink)
{
    while (sink->followers.count)
        drop_follower(sink, sink->followers.items);
}

void event_sink_free(struct event_sink *sink)
{
    event_sink_drop_followers(sink);
    free(sink->followers.items);
    decoder_free(&sink->decoder);
    logger_free(TAKE_PTR(sink->logger));
}
