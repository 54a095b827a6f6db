/*
 * Plays the launcher, with exec's options and no BPF. It writes JSON lines: the link, decisions,
 * and one reply to each line of stdin, which is "reload", "allow HOLD", "deny HOLD", an address to
 * name, or empty.
 */
#include <arpa/inet.h>
#include <jansson.h>
#include <poll.h>
#include <string.h>

#include "base/address.h"
#include "base/text.h"
#include "cli/options.h"
#include "sandbox/gateway/link.h"

static void print_line(json_t *object)
{
    json_dumpf(object, stdout, JSON_COMPACT);
    json_decref(object);
    putchar('\n');
    fflush(stdout);
}

static void print_decision(void *context, const struct decision *decision)
{
    (void)context;
    AUTO_BUFFER struct buffer target = {0};
    text_add_utf8(&target, decision->target);
    print_line(json_pack("{ss ss ss ss ss* ss* ss* sb si}", "verdict",
                         verdict_name(decision->verdict), "op", op_name(decision->op), "target",
                         buffer_text(&target), "rule", decision->rule, "reason", decision->reason,
                         "error", decision->error, "remedy", decision->remedy, "is_probe",
                         decision->is_probe, "source_port", decision->pid));
}

static void print_link(const struct gateway_link *link)
{
    json_t *routes = json_array();
    json_t *variables = json_array();
    VECTOR_FOR_EACH (route, gateway_routes(link)) {
        char prefix[INET6_ADDRSTRLEN];
        inet_ntop(AF_INET6, &route->prefix, prefix, sizeof(prefix));
        json_array_append_new(routes, json_pack("[siiii]", prefix, route->prefix_length,
                                                route->port, route->base, route->mask));
    }
    VECTOR_FOR_EACH (variable, gateway_variables(link))
        json_array_append_new(variables, json_string(*variable));
    const struct gateway_ports *ports = gateway_ports(link);
    print_line(json_pack("{so so si si si si si}", "routes", routes, "variables", variables,
                         "relay", ports->relay, "udp4", ports->dns_udp4, "tcp4", ports->dns_tcp4,
                         "udp6", ports->dns_udp6, "tcp6", ports->dns_tcp6));
}

static void print_question(void *context, const struct gateway_question *question)
{
    (void)context;
    print_line(json_pack("{ss si ss si si}", "op", "ask", "hold", question->hold, "name",
                         question->name, "port", question->port, "source_port",
                         question->client.source.port));
}

/* The port stands in for the task. */
static void find_task(void *context, const struct gateway_client *client, struct decision *out)
{
    (void)context;
    out->pid = client->source.port;
}

/* With --foreground it plays the launcher of a sandbox that stays. */
static struct gateway_watcher watcher_of(const struct options *options)
{
    return (struct gateway_watcher){options->foreground ? find_task : NULL, print_question, NULL};
}

static int reload(const struct options *options, struct gateway_link *link, struct error *error)
{
    AUTO(policy_free) struct policy policy = {0};
    int result = options_load_policy(options, &policy, error);
    return result < 0 ? result : gateway_reload(link, &policy, error);
}

static void obey(const struct options *options, struct gateway_link *link, const char *line)
{
    struct error error;
    struct in6_addr address;
    bool allows = text_starts_with(line, "allow ");
    if (allows || text_starts_with(line, "deny ")) {
        gateway_release(link, (uint32_t)strtoul(strchr(line, ' '), NULL, 10), allows);
        (void)gateway_drain(link, print_decision, NULL, &error);
    }
    if (address_parse(line, &address))
        print_line(json_pack("{ss?}", "name", gateway_name_of(link, &address)));
    else if (!strcmp(line, "reload") && reload(options, link, &error) < 0)
        print_line(json_pack("{ss}", "failure", error.text));
    else
        print_link(link);
}

static void serve(const struct options *options, struct gateway_link *link)
{
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = gateway_fd(link), .events = POLLIN}};
    while (poll(watched, ARRAY_SIZE(watched), -1) > 0) {
        struct error error;
        if (watched[1].fd >= 0 && gateway_drain(link, print_decision, NULL, &error) < 0) {
            print_line(json_pack("{ssss}", "op", "death", "error", error.text));
            watched[1].fd = -1;
        }
        if (!watched[0].revents)
            continue;
        char line[128];
        if (!fgets(line, sizeof(line), stdin))
            return;
        *strchrnul(line, '\n') = '\0';
        obey(options, link, line);
    }
}

/* The operand is the directory for the CA bundles. */
int main(int argc, char **argv)
{
    struct error error;
    AUTO(options_free) struct options options = {0};
    AUTO(policy_free) struct policy policy = {0};
    struct gateway_link *link = NULL;
    if (options_parse(argc, argv, &options, &error) < 0 ||
        options_load_policy(&options, &policy, &error) < 0 ||
        gateway_start(&(struct gateway_options){.policy = &policy,
                                                .user = &options.user,
                                                .caller = &options.caller,
                                                .environment = environ,
                                                .directory = options.operands[0],
                                                .audit = options.audit,
                                                .report_allowed = options.log_allowed,
                                                .defers_authority = !options.foreground,
                                                .watcher = watcher_of(&options)},
                      &link, &error) < 0) {
        print_line(json_pack("{ss}", "failure", error.text));
        return EXIT_REFUSED;
    }
    print_link(link);
    serve(&options, link);
    gateway_stop(link, print_decision, NULL);
    return EXIT_SUCCESS;
}
