/* Turns decisions about sockets, names and requests into the rules that allow them. */
#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "base/credential_path.h"
#include "base/path.h"
#include "base/text.h"
#include "learn/observations.h"
#include "learn/yaml.h"

enum {
    DNS_PORT = 53,
    TLS_PORT = 443,
    MAX_PATHS_PER_METHOD = 6,
};

struct endpoint {
    char host[256];     /* lower case; an IPv6 address keeps its brackets */
    unsigned long port; /* 0 if none was given */
    bool is_address;
};

static bool is_name(const char *host)
{
    size_t length = strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.");
    const char *last = strrchr(host, '.');
    last = last ? last + 1 : host;
    if (!length || host[length] || length > 253 || !last[strspn(last, "0123456789")])
        return false;
    for (const char *label = host; *label; label += length + (label[length] == '.')) {
        length = strcspn(label, ".");
        if (!length || length > 63 || label[0] == '-' || label[length - 1] == '-')
            return false;
    }
    return true;
}

/* Rewrites an IPv6 address in its usual form, which for a v4-mapped one is IPv4. */
static bool normalize_address(char *host, size_t size)
{
    struct in6_addr address;
    if (host[0] != '[' || !text_ends_with(host, "]"))
        return inet_pton(AF_INET, host, &address) == 1;
    AUTO_FREE char *inner = xstrndup(host + 1, strlen(host) - 2);
    char text[INET6_ADDRSTRLEN];
    if (inet_pton(AF_INET6, inner, &address) != 1)
        return false;
    if (IN6_IS_ADDR_V4MAPPED(&address))
        return inet_ntop(AF_INET, &address.s6_addr[12], host, (socklen_t)size);
    return snprintf(host, size, "[%s]", inet_ntop(AF_INET6, &address, text, sizeof(text))) > 0;
}

static bool parse_endpoint(const char *text, struct endpoint *out)
{
    const char *colon = strrchr(text, ':');
    size_t length = colon && !strchr(colon, ']') ? (size_t)(colon - text) : strlen(text);
    const char *port = text[length] ? text + length + 1 : "";
    *out = (struct endpoint){.port = strtoul(port, NULL, 10)};
    if (length >= sizeof(out->host) || port[strspn(port, "0123456789")] || out->port > UINT16_MAX)
        return false;
    length -= length && text[length - 1] == '.';
    for (size_t i = 0; i < length; i++)
        out->host[i] = (char)tolower((unsigned char)text[i]);
    out->is_address = normalize_address(out->host, sizeof(out->host));
    return out->is_address || is_name(out->host);
}

static char *format_rule(const struct endpoint *endpoint, bool is_udp)
{
    const char *host = endpoint->host;
    if (!is_udp &&
        (!strcmp(host, "127.0.0.1") || !strcmp(host, "[::1]") || !strcmp(host, "localhost")))
        return xasprintf("localhost:%lu", endpoint->port ? endpoint->port : TLS_PORT);
    if (!endpoint->is_address && (endpoint->port == TLS_PORT || !endpoint->port))
        return xstrdup(host);
    return xasprintf("%s%s:%lu", is_udp ? "udp://" : "", host, endpoint->port);
}

/* A cloud's instance service hands out the machine's credentials. */
static bool is_instance_service(const char *host)
{
    return text_starts_with(host, "169.254.") || text_starts_with(host, "[fd00:ec2:") ||
           !strcmp(host, "metadata.google.internal");
}

/* Whoever reaches one of these can sign with the user's keys, or run things outside. */
static bool is_risky_socket(const char *path)
{
    static const char *const parts[] = {
        "docker",  "containerd", "podman",           "crio",        "libvirt",
        "lxd",     "dbus",       "/systemd/private", "ssh",         "gpg-agent",
        "keyring", "/tmux-",     "/.X11-unix/",      "bpfsbx.sock", "/run/bpfsbx/",
    };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        if (strstr(path, parts[i]))
            return true;
    return !strcmp(path_name(path), "bus") || credential_path_match(path).length;
}

static void add_unix(struct observations *observations, const struct decision *decision)
{
    const char *path = decision->target + strlen("unix:");
    if ((path[0] != '/' && path[0] != '@') || !path[1] || path[yaml_literal_length(path)])
        observations_leave_out(observations, decision, "a policy cannot spell this name");
    else
        text_set_add(is_risky_socket(path) ? &observations->risky_destinations
                                           : &observations->destinations,
                     decision->target);
}

/* A segment that a rule cannot hold literally becomes a wildcard. */
static char *request_pattern(const char *path)
{
    static const char literal[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~:@+,=";
    struct buffer pattern = {0};
    for (size_t length; *path == '/'; path += length) {
        length = strcspn(++path, "/");
        if (length && length <= 2 && strspn(path, ".") == length) {
            buffer_free(&pattern);
            return NULL;
        }
        bool is_literal = strspn(path, literal) == length;
        buffer_printf(&pattern, "/%.*s", is_literal ? (int)length : 1, is_literal ? path : "*");
    }
    return pattern.length ? buffer_take(&pattern) : xstrdup("/");
}

/* Past a few paths for one host and method, a pattern for their common directory replaces them. */
static void add_request_pattern(struct text_set *requests, const char *prefix, const char *pattern)
{
    AUTO_FREE char *line = xasprintf("%s%s", prefix, pattern);
    size_t first = text_set_position(requests, prefix);
    size_t end = first;
    size_t shared = strlen(line);
    bool was_folded = false;
    for (; end < requests->texts.count && text_starts_with(requests->texts.items[end], prefix);
         end++) {
        const char *other = requests->texts.items[end];
        while (strncmp(line, other, shared) != 0)
            shared--;
        was_folded |= text_ends_with(other, "/**");
    }
    if (!was_folded && (end - first < MAX_PATHS_PER_METHOD || text_set_has(requests, line))) {
        text_set_add(requests, line);
        return;
    }
    char **items = requests->texts.items;
    for (size_t i = first; i < end; i++)
        free(items[i]);
    memmove(items + first, items + end, (requests->texts.count - end) * sizeof(*items));
    requests->texts.count -= end - first;
    *(char *)memrchr(line, '/', shared) = '\0';
    text_set_addf(requests, "%s/**", line);
}

static bool add_request(struct observations *observations, const struct decision *decision)
{
    const char *target = decision->target;
    size_t method = strspn(target, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (!method || target[method] != ' ')
        return false;
    const char *path = strchrnul(target + method, '/');
    AUTO_FREE char *authority = xstrndup(target + method + 1, (size_t)(path - target) - method - 1);
    AUTO_FREE char *pattern = request_pattern(path);
    struct endpoint endpoint;
    if (!pattern || !parse_endpoint(authority, &endpoint) || endpoint.is_address)
        return false;
    AUTO_FREE char *host = format_rule(&endpoint, false);
    AUTO_FREE char *prefix = xasprintf("%s %.*s ", host, (int)method, target);
    AUTO_FREE char *verb = xstrndup(target, method);
    text_set_add(&observations->inspected, host);
    if (!observations_add_operation(observations, decision, host, verb, pattern))
        add_request_pattern(&observations->requests, prefix, pattern);
    return true;
}

static bool add_endpoint(struct observations *observations, const struct decision *decision)
{
    struct endpoint endpoint;
    bool is_udp = decision->protocol ? !strcmp(decision->protocol, "udp") : decision->op == OP_SEND;
    if (!parse_endpoint(decision->target, &endpoint) || (endpoint.is_address && !endpoint.port))
        return false;
    is_udp &= decision->op != OP_DNS;
    if (is_udp && !endpoint.is_address)
        return false;
    AUTO_FREE char *rule = format_rule(&endpoint, is_udp);
    observations->used_names |= !endpoint.is_address;
    if (endpoint.is_address && endpoint.port == DNS_PORT)
        text_set_add(&observations->resolvers, rule);
    else if (is_instance_service(endpoint.host))
        text_set_add(&observations->risky_destinations, rule);
    else if (decision->op == OP_DNS && !endpoint.port)
        text_set_add(&observations->looked_up, endpoint.host);
    else
        text_set_add(&observations->destinations, rule);
    return true;
}

/* A name that leads to a private address needs a rule for that too, which only the remedy has. */
static void add_address_behind(struct observations *observations, const struct decision *decision)
{
    static const char flag[] = "--net ";
    if (!decision->reason || !decision->remedy || !text_starts_with(decision->remedy, flag))
        return;
    const char *value = decision->remedy + strlen(flag);
    value += *value == '\'';
    AUTO_FREE char *address = xstrndup(value, strcspn(value, "'"));
    add_endpoint(observations, &(struct decision){.op = OP_CONNECT, .target = address});
}

static bool add_listener(struct observations *observations, const char *target)
{
    const char *colon = strrchr(target, ':');
    char *end;
    unsigned long port = strtoul(colon ? colon + 1 : target, &end, 10);
    if (*end || !port || port > UINT16_MAX)
        return false;
    text_set_addf(&observations->ports, "%lu", port);
    return true;
}

void observations_add_network(struct observations *observations, const struct decision *decision)
{
    bool is_understood = true;
    bool reaches_out = decision->op == OP_CONNECT || decision->op == OP_SEND;
    if (reaches_out && text_starts_with(decision->target, "unix:"))
        add_unix(observations, decision);
    else if (reaches_out || decision->op == OP_DNS)
        is_understood = add_endpoint(observations, decision);
    else if (decision->op == OP_HTTP)
        is_understood = add_request(observations, decision);
    else if (decision->op == OP_LISTEN)
        is_understood = add_listener(observations, decision->target);
    else if (decision->verdict != VERDICT_ALLOW)
        observations_leave_out(observations, decision, NULL);
    if (decision->op == OP_CONNECT)
        add_address_behind(observations, decision);
    if (!is_understood)
        observations_leave_out(observations, decision, "no rule can name this");
}

void observations_generalize_network(struct observations *observations)
{
    /* A refused look-up is followed by no connection, so its port is a guess. */
    VECTOR_FOR_EACH (name, &observations->looked_up.texts) {
        AUTO_FREE char *with_port = xasprintf("%s:", *name);
        if (!text_set_has_prefix(&observations->destinations, with_port) &&
            !text_set_has_prefix(&observations->inspected, with_port) &&
            strcmp(*name, "localhost") != 0)
            text_set_add(&observations->destinations, *name);
    }
    observations->destinations.refused += observations->looked_up.refused;
    /* With a name rule the gateway answers queries. */
    if (observations->used_names || observations->inspected.texts.count)
        text_set_free(&observations->resolvers);
}
