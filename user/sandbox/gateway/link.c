#include "sandbox/gateway/link.h"

#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "policy/net_verdict.h"
#include "sandbox/gateway/bundles.h"
#include "sandbox/gateway/channel.h"
#include "sandbox/gateway/commands.h"
#include "sandbox/gateway/names.h"
#include "sandbox/gateway/process.h"
#include "sandbox/gateway/routes.h"
#include "sandbox/gateway/settings.h"

enum {
    MAX_REMEMBERED_HOSTS = 4096,
};

struct gateway_link {
    struct gateway_process process;
    struct gateway_channel channel;
    struct gateway_ticket ticket;
    struct gateway_watcher watcher;
    struct buffer outbox; /* messages that are still to be sent */
    struct secret_commands commands;
    struct gateway_bundles *unfilled; /* or NULL */
    struct gateway_trust trust;       /* what is to go into them */
    const struct account *caller;     /* these four as in struct gateway_options */
    char *const *environment;
    char *directory;
    char *hosts;
    uid_t uid;
    bool audit;
    bool inspects;           /* there are bundles, as some rule has listed requests */
    bool may_hold_data;      /* the command has been given an address that leads to the gateway */
    char *proxy;             /* the proxy's host, or NULL */
    char *failure;           /* why the gateway stopped, once that is known */
    string_list credentials; /* the names of those whose secret the gateway has */
    string_list variables;
    struct route_numbering numbering;
    route_list routes;
    struct address_names names;
};

bool gateway_is_needed(const struct policy *policy, bool audit)
{
    VECTOR_FOR_EACH (rule, &policy->names)
        if (!rule->deny)
            return true;
    /* Without the gateway, an allowed DNS server would resolve a denied name. */
    return audit || policy->ask.text || net_denies_names_among_addresses(policy);
}

static int describe_stop(struct gateway_link *link, struct error *error)
{
    bool was_silent = !link->channel.is_closed;
    int signal = gateway_process_end(&link->process);
    link->channel.is_closed = true;
    if (!link->failure && !gateway_channel_await(&link->channel, GATEWAY_FAILURE, &link->failure))
        link->failure = xstrdup(link->channel.is_other_build ? GATEWAY_OTHER_BUILD
                                : was_silent                 ? "it did not answer"
                                : signal                     ? strsignal(signal)
                                                             : "it exited");
    return error_set(error, EPIPE, "the gateway has stopped, so no name can be reached: %s",
                     link->failure);
}

static int write_rules(struct gateway_link *link, const struct policy *policy, struct buffer *out,
                       route_list *routes, struct error *error)
{
    AUTO(host_list_free) host_list hosts = {0};
    AUTO(host_list_free) host_list needed = {0};
    if (link->hosts)
        hosts_parse(link->hosts, &hosts);
    else
        hosts_read(&hosts);
    if (!link->audit) {
        int result = gateway_plan_routes(&link->numbering, policy, &hosts, link->proxy, routes,
                                         &needed, error);
        if (result < 0)
            return result;
    }
    for (size_t i = 0; i < hosts.count && i < MAX_REMEMBERED_HOSTS; i++)
        if (!gateway_name_of(link, &hosts.items[i].address))
            address_names_set(&link->names, &hosts.items[i].address, hosts.items[i].name);
    link->may_hold_data |= link->numbering.addresses.count > 0;
    rules_write(out, policy, &link->numbering.ports, &needed);
    if (out->length > MESSAGE_MAX_BYTES)
        return error_set(error, E2BIG, "the network rules take more than %d MiB",
                         MESSAGE_MAX_BYTES >> 20);
    return 0;
}

static int gather_settings(struct gateway_link *link, const struct gateway_options *options,
                           struct settings *settings, struct error *error)
{
    int result = gateway_gather_proxy(options, &settings->proxy, error);
    if (result < 0 ||
        (result = gateway_gather_secrets(options, settings, &link->variables, error)) < 0 ||
        (result = secret_commands_find(&link->commands, options->policy, error)) < 0 ||
        (result = secret_commands_begin(&link->commands, options->caller, link->channel.fd,
                                        settings, error)) < 0)
        return result;
    link->proxy = xstrdup_or_null(settings->proxy.host);
    VECTOR_FOR_EACH (secret, &settings->secrets)
        if (secret->value)
            string_list_add(&link->credentials, secret->name);
    return 0;
}

/* Gives the gateway its roots, and the bundles its CA. If it has gone, they get the roots alone. */
static int fill_bundles(struct gateway_link *link, struct error *error)
{
    AUTO_BUFFER struct buffer message = {0};
    AUTO_FREE char *authority = NULL;
    gateway_process_wake(&link->process);
    gateway_trust_read_rest(&link->trust);
    gateway_text_write(&message, GATEWAY_ROOTS, gateway_trust_upstream(&link->trust));
    bool has_answered = gateway_channel_send(&link->channel, &message) &&
                        gateway_channel_await(&link->channel, GATEWAY_AUTHORITY, &authority);
    int result =
        gateway_bundles_fill(link->unfilled, &link->trust, authority ? authority : "", error);
    gateway_bundles_free(TAKE_PTR(link->unfilled));
    gateway_trust_free(&link->trust);
    return has_answered ? result : describe_stop(link, error);
}

/* Comes before the first rule that needs a CA is used. */
static int begin_inspecting(struct gateway_link *link, const struct gateway_options *options,
                            struct error *error)
{
    gateway_trust_free(&link->trust);
    int result = gateway_trust_read(options, &link->trust, error);
    if (result < 0)
        return result;
    if (!(link->unfilled = gateway_bundles_make(link->directory, error)))
        return -EIO;
    bool can_wait = options->defers_authority &&
                    gateway_bundles_lease(link->unfilled, &link->trust, link->process.pid);
    if (!can_wait && (result = fill_bundles(link, error)) < 0)
        return result;
    gateway_bundles_add_variables(link->directory, &link->variables);
    link->inspects = true;
    return 0;
}

static int configure(struct gateway_link *link, const struct gateway_options *options,
                     struct error *error)
{
    AUTO(settings_free) struct settings settings = {0};
    AUTO_BUFFER struct buffer messages = {0};
    settings.audit = options->audit;
    settings.inspects = !options->audit && gateway_inspects(options->policy);
    settings.resolv_conf = xstrdup_or_null(options->resolv_conf);
    settings.report_allowed = options->report_allowed;
    settings.holds_refusals = options->watcher.find_task != NULL;
    if (options->has_broker && getrandom(&link->ticket, sizeof(link->ticket), 0) < 0)
        return error_errno(error, "cannot make the gateway's ticket");
    settings.ticket = link->ticket;
    int result = link->audit ? 0 : gather_settings(link, options, &settings, error);
    if (result < 0)
        return result;
    message_end(&messages, message_begin(&messages, GATEWAY_HELLO));
    settings_write(&messages, &settings);
    if ((result = write_rules(link, options->policy, &messages, &link->routes, error)) < 0)
        return result;
    if (!gateway_channel_send(&link->channel, &messages))
        return describe_stop(link, error);
    return settings.inspects ? begin_inspecting(link, options, error) : 0;
}

int gateway_start(const struct gateway_options *options, struct gateway_link **out,
                  struct error *error)
{
    struct gateway_process process;
    int result = gateway_process_start(options, &process, error);
    if (result < 0)
        return result;
    struct gateway_link *link = xcalloc(1, sizeof(*link));
    link->process = process;
    link->channel.fd = process.channel;
    link->uid = options->user->uid;
    link->caller = options->caller;
    link->environment = options->environment;
    link->directory = xstrdup_or_null(options->directory);
    link->hosts = xstrdup_or_null(options->hosts);
    link->audit = options->audit;
    link->watcher = options->watcher;

    result = configure(link, options, error);
    if (result < 0)
        gateway_stop(link, NULL, NULL);
    else
        *out = link;
    return result;
}

static int check_reloadable(const struct gateway_link *link, const struct policy *policy,
                            struct error *error)
{
    VECTOR_FOR_EACH (rule, &policy->names)
        if (rule->credential && !string_list_has(&link->credentials, rule->credential))
            return error_set(error, ENOTSUP,
                             "%s: a running sandbox cannot gain a new credential; start it again",
                             rule->origin.text);
    return 0;
}

int gateway_reload(struct gateway_link *link, const struct policy *policy, struct error *error)
{
    AUTO_BUFFER struct buffer message = {0};
    route_list routes = {0};
    int result = link->audit ? 0 : check_reloadable(link, policy, error);
    if (result == 0)
        result = secret_commands_check(&link->commands, policy, error);
    if (result == 0 && link->unfilled)
        result = fill_bundles(link, error);
    struct gateway_options options = {.caller = link->caller, .environment = link->environment};
    if (result == 0 && !link->audit && !link->inspects && gateway_inspects(policy))
        result = begin_inspecting(link, &options, error);
    if (result == 0)
        result = write_rules(link, policy, &message, &routes, error);
    if (result == 0 && (!gateway_channel_send(&link->channel, &message) ||
                        !gateway_channel_await(&link->channel, GATEWAY_RULES_APPLIED, NULL)))
        result = describe_stop(link, error);
    free(result < 0 ? routes.items : link->routes.items);
    if (result == 0)
        link->routes = routes;
    return result;
}

static void take_binding(struct gateway_link *link, struct cursor *message)
{
    struct in6_addr address;
    field_bytes(message, &address, sizeof(address));
    const char *name = field_text(message);
    if (!message->overrun)
        address_names_set(&link->names, &address, name);
    link->may_hold_data |= !link->audit;
}

void gateway_release(struct gateway_link *link, uint32_t hold, bool allows)
{
    size_t mark = message_begin(&link->outbox, GATEWAY_RELEASE);
    field_add_number(&link->outbox, hold);
    field_add_number(&link->outbox, allows);
    message_end(&link->outbox, mark);
}

static void take_decision(struct gateway_link *link, struct cursor *message,
                          gateway_decision_fn *on_decision, void *context)
{
    struct decision decision;
    if (!gateway_decision_read(message, &decision))
        return;
    struct gateway_client client = gateway_client_take(message);
    uint32_t hold = field_number(message);
    decision.uid = link->uid;
    if (link->watcher.find_task && client.protocol)
        link->watcher.find_task(link->watcher.context, &client, &decision);
    on_decision(context, &decision);
    if (hold)
        gateway_release(link, hold, false);
}

static void take_question(struct gateway_link *link, struct cursor *message)
{
    struct gateway_question question;
    if (gateway_question_read(message, &question) && link->watcher.on_question)
        link->watcher.on_question(link->watcher.context, &question);
    else
        gateway_release(link, question.hold, false);
}

static void deliver(struct gateway_link *link, gateway_decision_fn *on_decision, void *context)
{
    struct cursor stream = fields_open(&link->channel.inbox);
    struct cursor message;
    uint16_t type;
    while (gateway_channel_next(&link->channel, &stream, &type, &message)) {
        if (type == GATEWAY_BINDING)
            take_binding(link, &message);
        else if (type == GATEWAY_FAILURE && !link->failure)
            link->failure = field_copy_text(&message);
        else if (type == GATEWAY_DECISION && on_decision)
            take_decision(link, &message, on_decision, context);
        else if (type == GATEWAY_QUESTION)
            take_question(link, &message);
        else if (type == GATEWAY_RENEW)
            secret_commands_rerun(&link->commands, field_text(&message), &link->outbox);
    }
    buffer_drop_front(&link->channel.inbox, link->channel.inbox.length - stream.left);
}

int gateway_drain(struct gateway_link *link, gateway_decision_fn *on_decision, void *context,
                  struct error *error)
{
    gateway_channel_receive(&link->channel, 0);
    /* Its first message is GATEWAY_WANTS_ROOTS, unless it has failed. */
    bool has_woken = link->channel.inbox.length || link->channel.is_closed;
    if (link->unfilled && has_woken && fill_bundles(link, error) < 0 && !link->channel.is_closed)
        report("%s", error->text);
    deliver(link, on_decision, context);
    secret_commands_tend(&link->commands, &link->outbox);
    /* A send that has to wait receives meanwhile, and poll(2) would not show what it got. */
    while (link->outbox.length && !link->channel.is_closed) {
        bool is_sent = gateway_channel_send(&link->channel, &link->outbox);
        buffer_free(&link->outbox);
        deliver(link, on_decision, context);
        if (!is_sent)
            return describe_stop(link, error);
    }
    return link->channel.is_closed ? describe_stop(link, error) : 0;
}

static void await_exit(struct gateway_link *link, gateway_decision_fn *on_decision, void *context)
{
    shutdown(link->channel.fd, SHUT_WR);
    uint64_t deadline = clock_now_ms() + 2ULL * GATEWAY_LINGER_MS;
    for (int left; !link->channel.is_closed && (left = clock_until(deadline));) {
        gateway_channel_receive(&link->channel, left);
        deliver(link, on_decision, context);
    }
}

void gateway_stop(struct gateway_link *link, gateway_decision_fn *on_decision, void *context)
{
    if (!link)
        return;
    link->watcher = (struct gateway_watcher){0};
    secret_commands_free(&link->commands);
    gateway_bundles_free(link->unfilled);
    gateway_trust_free(&link->trust);
    gateway_channel_receive(&link->channel, 0);
    deliver(link, on_decision, context);
    if (link->may_hold_data)
        await_exit(link, on_decision, context);
    gateway_process_end(&link->process);

    close_fd(&link->channel.fd);
    buffer_free(&link->channel.inbox);
    buffer_free(&link->outbox);
    free(link->directory);
    free(link->hosts);
    free(link->proxy);
    free(link->failure);
    string_list_free(&link->credentials);
    string_list_free(&link->variables);
    route_numbering_free(&link->numbering);
    free(link->routes.items);
    address_names_free(&link->names);
    free(link);
}

const struct gateway_ports *gateway_ports(const struct gateway_link *link)
{
    return &link->process.ports;
}

const struct gateway_ticket *gateway_ticket(const struct gateway_link *link)
{
    return &link->ticket;
}

const route_list *gateway_routes(const struct gateway_link *link)
{
    return &link->routes;
}

const string_list *gateway_variables(const struct gateway_link *link)
{
    return &link->variables;
}

int gateway_fd(const struct gateway_link *link)
{
    return link->commands.all.count ? link->commands.ready : link->channel.fd;
}

const char *gateway_name_of(const struct gateway_link *link, const struct in6_addr *address)
{
    return address_names_get(&link->names, address);
}
