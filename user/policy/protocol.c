#include "policy/protocol.h"

static void write_origin(struct buffer *body, const struct origin *origin)
{
    field_add_text(body, origin->text);
    field_add_number(body, origin->is_base);
}

static void read_origin(struct cursor *body, struct origin *origin)
{
    origin->text = field_copy_text(body);
    origin->is_base = field_number(body);
}

static void write_pattern(struct buffer *body, const struct path_pattern *pattern)
{
    field_add_text(body, pattern->path);
    field_add_text(body, pattern->name);
    field_add_number(body, pattern->any_depth);
}

static void read_pattern(struct cursor *body, struct path_pattern *pattern)
{
    pattern->path = field_copy_text(body);
    pattern->name = field_copy_optional_text(body);
    pattern->any_depth = field_number(body);
    body->overrun |= *pattern->path != '/' || (pattern->any_depth && !pattern->name);
}

void policy_write_file_rules(struct buffer *body, const struct policy *policy)
{
    field_add_text(body, policy->workspace);
    field_add_text(body, policy->real_home);
    field_add_number(body, policy->allow_linked_writes);
    field_add_number(body, policy->unprotected);
    field_add_number(body, (uint32_t)policy->files.count);
    VECTOR_FOR_EACH (rule, &policy->files) {
        field_add_number(body, rule->effects);
        write_pattern(body, &rule->pattern);
        write_origin(body, &rule->origin);
        field_add_text(body, rule->protection);
        field_add_number(body, rule->is_absolute);
        field_add_number(body, (uint32_t)rule->except.count);
        VECTOR_FOR_EACH (except, &rule->except)
            write_pattern(body, except);
    }
}

/* A rule borrows its protection's name, so the policy holds it. */
static const char *read_protection(struct cursor *body, struct policy *policy)
{
    char *name = field_copy_optional_text(body);
    if (name)
        *VECTOR_PUSH(&policy->protection_names) = name;
    return name;
}

void policy_read_file_rules(struct cursor *body, struct policy *policy)
{
    policy->workspace = field_copy_optional_text(body);
    policy->real_home = field_copy_optional_text(body);
    policy->allow_linked_writes = field_number(body);
    policy->unprotected = field_number(body);
    size_t with_except = 0;
    FIELD_REPEAT (body) {
        struct file_rule *rule = VECTOR_PUSH(&policy->files);
        rule->effects = field_number(body);
        read_pattern(body, &rule->pattern);
        read_origin(body, &rule->origin);
        rule->protection = read_protection(body, policy);
        rule->is_absolute = field_number(body);
        for (uint32_t left = field_number(body); left && !body->overrun; left--)
            read_pattern(body, VECTOR_PUSH(&rule->except));
        with_except += rule->except.count > 0;
    }
    body->overrun |= with_except > POLICY_MAX_EXCEPT_RULES;
}

static void write_address_rule(struct buffer *body, const struct address_rule *rule)
{
    buffer_add(body, &rule->prefix, sizeof(rule->prefix));
    field_add_number(body, rule->prefix_length);
    field_add_number(body, rule->protocols);
    field_add_number(body, rule->first_port);
    field_add_number(body, rule->last_port);
    field_add_number(body, rule->deny);
    write_origin(body, &rule->origin);
}

static void read_address_rule(struct cursor *body, struct address_rule *rule)
{
    field_bytes(body, &rule->prefix, sizeof(rule->prefix));
    rule->prefix_length = (uint8_t)field_number(body);
    rule->protocols = (uint8_t)field_number(body);
    rule->first_port = (uint16_t)field_number(body);
    rule->last_port = (uint16_t)field_number(body);
    rule->deny = field_number(body);
    read_origin(body, &rule->origin);
    body->overrun |= rule->prefix_length > 8 * sizeof(rule->prefix);
}

static void write_request_rule(struct buffer *body, const struct request_rule *rule)
{
    field_add_number(body, rule->kind);
    field_add_text(body, rule->method);
    field_add_text(body, rule->path);
    field_add_number(body, rule->graphql);
    field_add_texts(body, &rule->refs);
    field_add_number(body, (uint32_t)rule->json.count);
    VECTOR_FOR_EACH (json, &rule->json) {
        field_add_text(body, json->pointer);
        field_add_texts(body, &json->values);
    }
}

static void read_request_rule(struct cursor *body, struct request_rule *rule)
{
    uint32_t kind = field_number(body);
    body->overrun |= kind > REQUEST_GIT_PUSH;
    rule->kind = body->overrun ? REQUEST_HTTP : (enum request_kind)kind;
    rule->method = field_copy_text(body);
    rule->path = field_copy_text(body);
    rule->graphql = field_number(body);
    field_copy_texts(body, &rule->refs);
    FIELD_REPEAT (body) {
        struct json_rule *json = VECTOR_PUSH(&rule->json);
        json->pointer = field_copy_text(body);
        field_copy_texts(body, &json->values);
    }
}

static void write_name_rule(struct buffer *body, const struct name_rule *rule)
{
    field_add_text(body, rule->name);
    field_add_number(body, rule->wildcard);
    field_add_number(body, rule->port);
    field_add_number(body, rule->plain_http);
    field_add_number(body, rule->deny);
    field_add_text(body, rule->credential);
    field_add_number(body, rule->is_registry);
    write_origin(body, &rule->origin);
    field_add_number(body, (uint32_t)rule->requests.count);
    VECTOR_FOR_EACH (request, &rule->requests)
        write_request_rule(body, request);
}

static void read_name_rule(struct cursor *body, struct name_rule *rule)
{
    rule->name = field_copy_text(body);
    rule->wildcard = field_number(body);
    rule->port = (uint16_t)field_number(body);
    rule->plain_http = field_number(body);
    rule->deny = field_number(body);
    rule->credential = field_copy_optional_text(body);
    rule->is_registry = field_number(body);
    read_origin(body, &rule->origin);
    FIELD_REPEAT (body)
        read_request_rule(body, VECTOR_PUSH(&rule->requests));
}

void policy_write_network_rules(struct buffer *body, const struct policy *policy)
{
    field_add_number(body, (uint32_t)policy->addresses.count);
    VECTOR_FOR_EACH (rule, &policy->addresses)
        write_address_rule(body, rule);
    field_add_number(body, (uint32_t)policy->names.count);
    VECTOR_FOR_EACH (rule, &policy->names)
        write_name_rule(body, rule);
    field_add_text(body, policy->ask.text);
    field_add_number(body, (uint32_t)policy->abstract_sockets.count);
    VECTOR_FOR_EACH (rule, &policy->abstract_sockets) {
        field_add_text(body, rule->name);
        field_add_number(body, rule->deny);
        write_origin(body, &rule->origin);
    }
    field_add_number(body, (uint32_t)policy->listens.count);
    VECTOR_FOR_EACH (rule, &policy->listens) {
        field_add_number(body, rule->first_port);
        field_add_number(body, rule->last_port);
        write_origin(body, &rule->origin);
    }
}

void policy_read_network_rules(struct cursor *body, struct policy *policy)
{
    FIELD_REPEAT (body)
        read_address_rule(body, VECTOR_PUSH(&policy->addresses));
    FIELD_REPEAT (body)
        read_name_rule(body, VECTOR_PUSH(&policy->names));
    policy->ask.text = field_copy_optional_text(body);
    FIELD_REPEAT (body) {
        struct abstract_rule *rule = VECTOR_PUSH(&policy->abstract_sockets);
        rule->name = field_copy_text(body);
        rule->deny = field_number(body);
        read_origin(body, &rule->origin);
    }
    FIELD_REPEAT (body) {
        struct listen_rule *rule = VECTOR_PUSH(&policy->listens);
        rule->first_port = (uint16_t)field_number(body);
        rule->last_port = (uint16_t)field_number(body);
        read_origin(body, &rule->origin);
    }
}
