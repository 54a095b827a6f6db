#include "sandbox/gateway/protocol.h"

#include <string.h>

static char *copy_text(struct cursor *message)
{
    return xstrdup(wire_text(message));
}

static char *copy_text_or_null(struct cursor *message)
{
    const char *text = wire_text_or_null(message);
    return text ? xstrdup(text) : NULL;
}

static void wipe_text(char *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    free(text);
}

void settings_write(struct buffer *out, const struct settings *settings)
{
    size_t mark = wire_begin(out, WIRE_SETTINGS);
    wire_add_number(out, settings->audit);
    wire_add_number(out, settings->report_allowed);
    wire_add_text(out, settings->roots);
    wire_add_text(out, settings->proxy.host);
    wire_add_number(out, settings->proxy.port);
    wire_add_text(out, settings->proxy.login);
    wire_add_text(out, settings->proxy.bypassed);
    VECTOR_FOR_EACH (secret, &settings->secrets) {
        wire_add_text(out, secret->name);
        wire_add_text(out, secret->header);
        wire_add_text(out, secret->format);
        wire_add_text(out, secret->placeholder);
        wire_add_text(out, secret->value);
    }
    wire_end(out, mark);
}

bool settings_read(struct cursor *message, struct settings *out)
{
    out->audit = wire_number(message);
    out->report_allowed = wire_number(message);
    out->roots = copy_text_or_null(message);
    out->proxy.host = copy_text_or_null(message);
    out->proxy.port = (uint16_t)wire_number(message);
    out->proxy.login = copy_text_or_null(message);
    out->proxy.bypassed = copy_text_or_null(message);
    while (message->left) {
        struct secret *secret = VECTOR_PUSH(&out->secrets);
        secret->name = copy_text(message);
        secret->header = copy_text(message);
        secret->format = copy_text(message);
        secret->placeholder = copy_text(message);
        secret->value = copy_text_or_null(message);
    }
    return !message->overrun;
}

void settings_free(struct settings *settings)
{
    VECTOR_FOR_EACH (secret, &settings->secrets) {
        free(secret->name);
        free(secret->header);
        free(secret->format);
        free(secret->placeholder);
        wipe_text(secret->value);
    }
    free(settings->secrets.items);
    free(settings->roots);
    free(settings->proxy.host);
    wipe_text(settings->proxy.login);
    free(settings->proxy.bypassed);
    *settings = (struct settings){0};
}

static void write_address_rule(struct buffer *out, const struct address_rule *rule)
{
    wire_add_address(out, &rule->prefix);
    wire_add_number(out, rule->prefix_length);
    wire_add_number(out, rule->protocols);
    wire_add_number(out, rule->first_port);
    wire_add_number(out, rule->last_port);
    wire_add_number(out, rule->deny);
    wire_add_text(out, rule->origin.text);
}

static void read_address_rule(struct cursor *message, struct address_rule *rule)
{
    rule->prefix = wire_address(message);
    rule->prefix_length = (uint8_t)wire_number(message);
    rule->protocols = (uint8_t)wire_number(message);
    rule->first_port = (uint16_t)wire_number(message);
    rule->last_port = (uint16_t)wire_number(message);
    rule->deny = wire_number(message);
    rule->origin.text = copy_text(message);
}

static void write_name_rule(struct buffer *out, const struct name_rule *rule)
{
    wire_add_text(out, rule->name);
    wire_add_number(out, rule->wildcard);
    wire_add_number(out, rule->port);
    wire_add_number(out, rule->plain_http);
    wire_add_number(out, rule->deny);
    wire_add_text(out, rule->credential);
    wire_add_text(out, rule->origin.text);
    wire_add_number(out, rule->requests.count);
    VECTOR_FOR_EACH (request, &rule->requests) {
        wire_add_text(out, request->method);
        wire_add_text(out, request->path);
    }
}

static void read_name_rule(struct cursor *message, struct name_rule *rule)
{
    rule->name = copy_text(message);
    rule->wildcard = wire_number(message);
    rule->port = (uint16_t)wire_number(message);
    rule->plain_http = wire_number(message);
    rule->deny = wire_number(message);
    rule->credential = copy_text_or_null(message);
    rule->origin.text = copy_text(message);
    for (uint32_t left = wire_number(message); left && !message->overrun; left--) {
        struct request_rule *request = VECTOR_PUSH(&rule->requests);
        request->method = copy_text(message);
        request->path = copy_text(message);
    }
}

void rules_write(struct buffer *out, const struct policy *policy, const port_list *ports,
                 const host_list *hosts)
{
    size_t mark = wire_begin(out, WIRE_RULES);
    wire_add_number(out, policy->addresses.count);
    VECTOR_FOR_EACH (rule, &policy->addresses)
        write_address_rule(out, rule);
    wire_add_number(out, policy->names.count);
    VECTOR_FOR_EACH (rule, &policy->names)
        write_name_rule(out, rule);
    wire_add_number(out, ports->count);
    VECTOR_FOR_EACH (port, ports)
        wire_add_number(out, *port);
    VECTOR_FOR_EACH (host, hosts) {
        wire_add_text(out, host->name);
        wire_add_address(out, &host->address);
        wire_add_number(out, host->index);
    }
    wire_end(out, mark);
}

bool rules_read(struct cursor *message, struct rules *out)
{
    for (uint32_t left = wire_number(message); left && !message->overrun; left--)
        read_address_rule(message, VECTOR_PUSH(&out->policy.addresses));
    for (uint32_t left = wire_number(message); left && !message->overrun; left--)
        read_name_rule(message, VECTOR_PUSH(&out->policy.names));
    for (uint32_t left = wire_number(message); left && !message->overrun; left--)
        *VECTOR_PUSH(&out->ports) = (uint16_t)wire_number(message);
    while (message->left) {
        struct host_entry *host = VECTOR_PUSH(&out->hosts);
        host->name = copy_text(message);
        host->address = wire_address(message);
        host->index = wire_number(message);
    }
    return !message->overrun;
}

void rules_free(struct rules *rules)
{
    policy_free(&rules->policy);
    free(rules->ports.items);
    host_list_free(&rules->hosts);
    *rules = (struct rules){0};
}
