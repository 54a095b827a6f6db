#include "sandbox/gateway/protocol.h"

#include <string.h>

#include "log/protocol.h"
#include "policy/protocol.h"

static void wipe_text(char *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    free(text);
}

void settings_write(struct buffer *out, const struct settings *settings)
{
    size_t mark = message_begin(out, GATEWAY_SETTINGS);
    field_add_number(out, settings->audit);
    field_add_number(out, settings->report_allowed);
    field_add_number(out, settings->holds_refusals);
    buffer_add(out, &settings->ticket, sizeof(settings->ticket));
    field_add_number(out, settings->inspects);
    field_add_text(out, settings->resolv_conf);
    field_add_text(out, settings->proxy.host);
    field_add_number(out, settings->proxy.port);
    field_add_text(out, settings->proxy.login);
    field_add_text(out, settings->proxy.bypassed);
    VECTOR_FOR_EACH (secret, &settings->secrets) {
        field_add_text(out, secret->name);
        field_add_text(out, secret->header);
        field_add_text(out, secret->format);
        field_add_text(out, secret->placeholder);
        field_add_text(out, secret->value);
        field_add_number(out, secret->is_unasked);
        field_add_number(out, secret->is_renewable);
        field_add_wide_number(out, secret->refresh_ms);
    }
    message_end(out, mark);
}

bool settings_read(struct cursor *body, struct settings *out)
{
    out->audit = field_number(body);
    out->report_allowed = field_number(body);
    out->holds_refusals = field_number(body);
    field_bytes(body, &out->ticket, sizeof(out->ticket));
    out->inspects = field_number(body);
    out->resolv_conf = field_copy_optional_text(body);
    out->proxy.host = field_copy_optional_text(body);
    out->proxy.port = (uint16_t)field_number(body);
    out->proxy.login = field_copy_optional_text(body);
    out->proxy.bypassed = field_copy_optional_text(body);
    while (body->left) {
        struct secret *secret = VECTOR_PUSH(&out->secrets);
        secret->name = field_copy_text(body);
        secret->header = field_copy_text(body);
        secret->format = field_copy_text(body);
        secret->placeholder = field_copy_text(body);
        secret->value = field_copy_optional_text(body);
        secret->is_unasked = field_number(body);
        secret->is_renewable = field_number(body);
        secret->refresh_ms = field_wide_number(body);
    }
    return !body->overrun;
}

void settings_free(struct settings *settings)
{
    VECTOR_FOR_EACH (secret, &settings->secrets) {
        free(secret->name);
        free(secret->header);
        free(secret->format);
        free(secret->placeholder);
        wipe_text(secret->value);
        wipe_text(secret->previous);
        free(secret->failure);
    }
    free(settings->secrets.items);
    free(settings->resolv_conf);
    free(settings->proxy.host);
    wipe_text(settings->proxy.login);
    free(settings->proxy.bypassed);
    *settings = (struct settings){0};
}

void rules_write(struct buffer *out, const struct policy *policy, const port_list *ports,
                 const host_list *hosts)
{
    size_t mark = message_begin(out, GATEWAY_RULES);
    policy_write_network_rules(out, policy);
    field_add_number(out, (uint32_t)ports->count);
    VECTOR_FOR_EACH (port, ports)
        field_add_number(out, *port);
    VECTOR_FOR_EACH (host, hosts) {
        field_add_text(out, host->name);
        buffer_add(out, &host->address, sizeof(host->address));
        field_add_number(out, host->index);
    }
    message_end(out, mark);
}

bool rules_read(struct cursor *body, struct rules *out)
{
    policy_read_network_rules(body, &out->policy);
    FIELD_REPEAT (body)
        *VECTOR_PUSH(&out->ports) = (uint16_t)field_number(body);
    while (body->left) {
        struct host_entry *host = VECTOR_PUSH(&out->hosts);
        host->name = field_copy_text(body);
        field_bytes(body, &host->address, sizeof(host->address));
        host->index = field_number(body);
    }
    return !body->overrun;
}

void rules_free(struct rules *rules)
{
    policy_free(&rules->policy);
    free(rules->ports.items);
    host_list_free(&rules->hosts);
    *rules = (struct rules){0};
}

static void add_endpoint(struct buffer *body, const struct endpoint *endpoint)
{
    buffer_add(body, &endpoint->address, sizeof(endpoint->address));
    field_add_number(body, endpoint->port);
}

static void take_endpoint(struct cursor *body, struct endpoint *out)
{
    field_bytes(body, &out->address, sizeof(out->address));
    out->port = (uint16_t)field_number(body);
}

void gateway_client_add(struct buffer *body, const struct gateway_client *client)
{
    field_add_number(body, client->protocol);
    add_endpoint(body, &client->source);
    add_endpoint(body, &client->gateway);
    field_add_wide_number(body, client->inode);
}

struct gateway_client gateway_client_take(struct cursor *body)
{
    struct gateway_client client = {.protocol = field_number(body)};
    take_endpoint(body, &client.source);
    take_endpoint(body, &client.gateway);
    client.inode = field_wide_number(body);
    return client;
}

void gateway_question_write(struct buffer *out, const struct gateway_question *question)
{
    size_t mark = message_begin(out, GATEWAY_QUESTION);
    field_add_number(out, question->hold);
    field_add_text(out, question->name);
    field_add_number(out, question->port);
    gateway_client_add(out, &question->client);
    message_end(out, mark);
}

bool gateway_question_read(struct cursor *body, struct gateway_question *out)
{
    out->hold = field_number(body);
    out->name = field_text(body);
    out->port = (uint16_t)field_number(body);
    out->client = gateway_client_take(body);
    return !body->overrun && out->port;
}

void gateway_secret_write(struct buffer *out, const char *name, const char *value,
                          const char *failure)
{
    size_t mark = message_begin(out, GATEWAY_SECRET);
    field_add_text(out, name);
    field_add_text(out, value);
    field_add_text(out, failure);
    message_end(out, mark);
}

void gateway_text_write(struct buffer *out, enum gateway_message type, const char *text)
{
    size_t mark = message_begin(out, type);
    field_add_text(out, text);
    message_end(out, mark);
}

/* The gateway parses hostile bytes and the launcher may be root, so only these fields are taken. */
bool gateway_decision_read(struct cursor *body, struct decision *out)
{
    struct decision sent;
    if (!decision_read(body, &sent) || !sent.rule ||
        (sent.op != OP_DNS && sent.op != OP_CONNECT && sent.op != OP_HTTP))
        return false;
    *out = (struct decision){
        .time = sent.time,
        .verdict = sent.verdict,
        .op = sent.op,
        .target = sent.target,
        .protocol = sent.op == OP_CONNECT ? "tcp" : NULL,
        .rule = sent.rule,
        .reason = sent.reason,
        .error = sent.error,
        .remedy = sent.remedy,
        .is_probe = sent.is_probe,
    };
    return true;
}
