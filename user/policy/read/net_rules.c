#include "policy/read/net_rules.h"

#include "policy/destination.h"
#include "policy/read/path_syntax.h"

enum {
    MAX_NAME_PORTS = 255,
};

static void add_address(struct policy_builder *builder, const struct source *source,
                        const struct destination *destination, const struct in6_addr *prefix,
                        bool deny)
{
    uint8_t usual_protocols = deny ? NET_TCP | NET_UDP : NET_TCP;
    *VECTOR_PUSH(&builder->policy.addresses) = (struct address_rule){
        .prefix = *prefix,
        .prefix_length = destination->prefix_length,
        .protocols = destination->protocols ? destination->protocols : usual_protocols,
        .first_port = destination->first_port,
        .last_port = destination->first_port ? destination->last_port : UINT16_MAX,
        .deny = deny,
        .origin = origin_of(source),
    };
}

static int count_name_port(struct policy_builder *builder, uint16_t port, struct error *error)
{
    VECTOR_FOR_EACH (known, &builder->name_ports)
        if (*known == port)
            return 0;
    if (builder->name_ports.count == MAX_NAME_PORTS)
        return error_set(error, E2BIG,
                         "names use more than %d different ports; give an address with a range",
                         MAX_NAME_PORTS);
    *VECTOR_PUSH(&builder->name_ports) = port;
    return 0;
}

static int add_name(struct policy_builder *builder, const struct source *source,
                    const struct destination *destination, bool deny, struct error *error)
{
    uint16_t port = destination->first_port || deny ? destination->first_port : PORT_HTTPS;
    int result = port ? count_name_port(builder, port, error) : 0;
    if (result)
        return result;
    *VECTOR_PUSH(&builder->policy.names) = (struct name_rule){
        .name = xstrdup(destination->name),
        .wildcard = destination->wildcard,
        .port = port,
        .plain_http = destination->plain_http,
        .deny = deny,
        .origin = origin_of(source),
    };
    return 0;
}

int net_rules_add(struct policy_builder *builder, const struct source *source, const char *text,
                  bool deny, struct error *error)
{
    struct destination destination;
    int result = destination_parse(text, &destination, error);
    if (result)
        return result;
    if (destination.kind == DESTINATION_UNIX)
        return path_add_rule(builder, source, deny ? FILE_DENY : FILE_CONNECT, destination.socket,
                             error);
    if ((result = builder_count_rule(builder, error)))
        return result;
    if (destination.kind == DESTINATION_NAME)
        return add_name(builder, source, &destination, deny, error);

    if (destination.kind == DESTINATION_ABSTRACT)
        *VECTOR_PUSH(&builder->policy.abstract_sockets) = (struct abstract_rule){
            .name = xstrdup(destination.socket), .deny = deny, .origin = origin_of(source)};
    else
        add_address(builder, source, &destination, &destination.prefix, deny);
    if (destination.kind == DESTINATION_LOCALHOST)
        add_address(builder, source, &destination, &in6addr_loopback, deny);
    return 0;
}
