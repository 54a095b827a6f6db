#include "engine/landlock/protocol.h"

#include <sys/mman.h>

#include "policy/protocol.h"
#include "policy/rule_index.h"

/* Structs go as they are: both ends are of one build, as each message's version shows. */

void init_write_options(struct buffer *body, const struct init_options *options)
{
    buffer_add(body, &options->mode, sizeof(options->mode));
    field_add_number(body, options->log_allowed);
    field_add_number(body, options->stays);
    field_add_number(body, options->reports_changes);
    field_add_number(body, options->has_task_limit);
    field_add_text(body, options->run_directory);
}

void init_read_options(struct cursor *body, struct init_options *out)
{
    field_bytes(body, &out->mode, sizeof(out->mode));
    out->log_allowed = field_number(body);
    out->stays = field_number(body);
    out->reports_changes = field_number(body);
    out->has_task_limit = field_number(body);
    out->run_directory = field_copy_text(body);
}

void init_write_rules(struct buffer *body, const struct policy *policy,
                      const struct gateway_routing *routing)
{
    policy_write_file_rules(body, policy);
    policy_write_network_rules(body, policy);
    buffer_add(body, routing->gateways, sizeof(routing->gateways));
    buffer_add(body, &routing->ticket, sizeof(routing->ticket));
    field_add_number(body, (uint32_t)routing->route_count);
    for (size_t i = 0; i < routing->route_count; i++)
        buffer_add(body, &routing->routes[i], sizeof(routing->routes[i]));
}

const struct init_rules *init_read_rules(struct cursor *body)
{
    struct init_rules *rules = xcalloc(1, sizeof(*rules));
    policy_read_file_rules(body, &rules->policy);
    policy_read_network_rules(body, &rules->policy);
    rule_index_build(&rules->policy);
    field_bytes(body, rules->routing.gateways, sizeof(rules->routing.gateways));
    field_bytes(body, &rules->routing.ticket, sizeof(rules->routing.ticket));
    VECTOR(struct route) routes = {0};
    FIELD_REPEAT (body)
        field_bytes(body, VECTOR_PUSH(&routes), sizeof(struct route));
    rules->routing.routes = routes.items;
    rules->routing.route_count = routes.count;
    return rules;
}

struct shared_state *init_map_shared(int fd)
{
    void *shared =
        mmap(NULL, sizeof(struct shared_state), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return shared == MAP_FAILED ? NULL : shared;
}
