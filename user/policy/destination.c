#include "policy/destination.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"

enum {
    LONGEST_DESTINATION = 512,
    LONGEST_NAME = 253,
    LONGEST_LABEL = 63,
    LONGEST_SOCKET_NAME = 107,
};

const struct in6_addr ipv4_loopback = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};

/* -1 unless the bytes are all digits, and make a number no greater than most. */
static long small_number(const char *text, size_t length, long most)
{
    if (!length || length > 5 || strspn(text, DIGITS) < length)
        return -1;
    long value = strtol(text, NULL, 10);
    return value <= most ? value : -1;
}

int ports_parse(const char *text, uint16_t *first, uint16_t *last, struct error *error)
{
    size_t length = strcspn(text, "-");
    const char *second = text[length] ? text + length + 1 : text;
    long low = small_number(text, length, UINT16_MAX);
    long high = small_number(second, strlen(second), UINT16_MAX);
    if (low < 1 || high < low)
        return error_set(error, EINVAL,
                         "\"%.200s\" is not a port; write 1 to 65535, or a range such as 8000-8100",
                         text);
    *first = (uint16_t)low;
    *last = (uint16_t)high;
    return 0;
}

static int parse_prefix_length(const char *bits, bool is_ipv4, struct destination *out,
                               struct error *error)
{
    int most = is_ipv4 ? 32 : 128;
    long length = small_number(bits, strlen(bits), most);
    if (length < 0)
        return error_set(error, EINVAL, "\"/%s\" is not a prefix length; write /0 to /%d", bits,
                         most);
    out->prefix_length = (uint8_t)(length + 128 - most);

    struct in6_addr first = out->prefix;
    for (unsigned bit = out->prefix_length; bit < 128; bit++)
        first.s6_addr[bit / 8] &= (uint8_t) ~(0x80U >> (bit % 8));
    if (IN6_ARE_ADDR_EQUAL(&first, &out->prefix))
        return 0;
    char text[INET6_ADDRSTRLEN];
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &first.s6_addr[is_ipv4 ? 12 : 0], text, sizeof(text));
    return error_set(error, EINVAL,
                     "the address is not the first of its range; write %s/%ld, or drop the /%ld",
                     text, length, length);
}

static int check_label(const char *name, const char *label, size_t length, struct error *error)
{
    if (!length || length > LONGEST_LABEL)
        return error_set(error, EINVAL,
                         "\"%s\" is not a host name; each part between dots has 1 to 63 characters",
                         name);
    for (size_t i = 0; i < length; i++) {
        unsigned char character = (unsigned char)label[i];
        if (character == '*')
            return error_set(error, EINVAL,
                             "a wildcard stands only as a name's first part; write "
                             "\"*.example.com\", or 0.0.0.0/0 for every IPv4 address");
        if (character >= 0x80)
            return error_set(error, EINVAL, "\"%s\" is not ASCII; write the name's xn-- form",
                             name);
        if (!isalnum(character) && character != '-' && character != '_')
            return error_set(error, EINVAL,
                             "\"%s\" is not a host name; write one destination, such as "
                             "example.com, example.com:22 or 192.0.2.0/24",
                             name);
    }
    if (!label[length] && (strspn(label, DIGITS) == length || text_starts_with(label, "0x")))
        return error_set(error, EINVAL,
                         "\"%s\" is not an address; write four numbers up to 255, as in 192.0.2.1",
                         name);
    return 0;
}

static int parse_name(char *name, struct destination *out, struct error *error)
{
    out->wildcard = text_starts_with(name, "*.") && name[2];
    name += out->wildcard ? 2 : 0;
    size_t length = strlen(name);
    if (length > 1 && name[length - 1] == '.')
        name[--length] = '\0';
    if (!out->wildcard && name[0] == '.' && name[1])
        return error_set(error, EINVAL,
                         "\"%s\" is not a host name; write \"*%s\" for the names below it", name,
                         name);
    if (length > LONGEST_NAME)
        return error_set(error, EINVAL, "the host name is too long; keep to 253 characters");
    for (size_t i = 0; i <= length; i++)
        out->name[i] = (char)tolower((unsigned char)name[i]);
    for (const char *label = out->name;; label++) {
        size_t label_length = strcspn(label, ".");
        int result = check_label(out->name, label, label_length, error);
        if (result)
            return result;
        label += label_length;
        if (!*label)
            break;
    }
    bool is_localhost = !out->wildcard && !strcmp(out->name, "localhost");
    out->kind = is_localhost ? DESTINATION_LOCALHOST : DESTINATION_NAME;
    return 0;
}

static int refuse_path(const char *host, const char *path, struct error *error)
{
    return error_set(error, EINVAL,
                     "a destination has no path; drop it to allow the whole host, or write "
                     "{host: \"%s\", requests: [\"GET /%.*s%s**\"]} in a policy file",
                     host, (int)strcspn(path, "?#"), path, text_ends_with(path, "/") ? "" : "/");
}

static int parse_host(char *host, struct destination *out, struct error *error)
{
    char *after_slash = host;
    strsep(&after_slash, "/");
    out->prefix = ipv4_loopback;
    out->prefix_length = 128;
    bool is_ipv4 = inet_pton(AF_INET, host, &out->prefix.s6_addr[12]) == 1;
    if (is_ipv4 || inet_pton(AF_INET6, host, &out->prefix) == 1)
        return after_slash ? parse_prefix_length(after_slash, is_ipv4, out, error) : 0;
    if (strchr(host, ':'))
        return error_set(error, EINVAL,
                         "\"%s\" is not an IPv6 address; with a port, write \"[2001:db8::1]:443\"",
                         host);
    int result = parse_name(host, out, error);
    return !result && after_slash ? refuse_path(out->name, after_slash, error) : result;
}

/* Cuts the port off, and takes an IPv6 address's brackets away. Gives the port, or NULL. */
static char *split_port(char *text)
{
    char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;
    char *colon = strchr(bracket ? bracket : text, ':');
    if (colon && strchr(colon + 1, ':'))
        colon = NULL;
    if (colon)
        *colon = '\0';
    if (bracket && (!bracket[1] || bracket[1] == '/')) {
        memmove(bracket, bracket + 1, strlen(bracket));
        memmove(text, text + 1, strlen(text));
    }
    return colon ? colon + 1 : NULL;
}

static int parse_scheme(const char *scheme, struct destination *out, struct error *error)
{
    static const struct {
        const char *name;
        uint8_t protocols;
        uint16_t port;
    } schemes[] = {
        {"https", NET_TCP, PORT_HTTPS},
        {"http", NET_TCP, PORT_HTTP},
        {"tcp", NET_TCP, 0},
        {"udp", NET_UDP, 0},
    };
    for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
        if (strcasecmp(scheme, schemes[i].name) != 0)
            continue;
        out->protocols = schemes[i].protocols;
        out->first_port = out->last_port = schemes[i].port;
        out->plain_http = schemes[i].port == PORT_HTTP;
        return 0;
    }
    return error_set(error, EINVAL,
                     "unknown scheme \"%s://\"; write HOST:PORT, or use https, http, tcp or udp",
                     scheme);
}

static int check_name_ports(const struct destination *destination, struct error *error)
{
    if (destination->protocols == NET_UDP)
        return error_set(error, EINVAL, "a name is reached by TCP only; give UDP an address");
    if (destination->first_port != destination->last_port)
        return error_set(error, EINVAL, "a name takes one port, not a range; list each port");
    if (destination->first_port == PORT_DNS)
        return error_set(error, EINVAL,
                         "a name cannot have port 53, which always goes to the gateway's DNS; name "
                         "the hosts that the task looks up instead");
    if (destination->plain_http && destination->first_port == PORT_HTTPS)
        return error_set(error, EINVAL, "port 443 always needs TLS; write https://%s",
                         destination->name);
    return 0;
}

static int parse_internet(char *text, struct destination *out, struct error *error)
{
    char *scheme_end = strstr(text, "://");
    if (scheme_end) {
        *scheme_end = '\0';
        int result = parse_scheme(text, out, error);
        if (result)
            return result;
        text = scheme_end + strlen("://");
    }
    if (text[strcspn(text, "@/")] == '@')
        return error_set(error, EINVAL,
                         "a destination has no user name or password; write only HOST:PORT");
    if (text_ends_with(text, "/"))
        text[strlen(text) - 1] = '\0';
    char *slash = strchr(text, '/');
    bool is_url = out->first_port != 0;
    if (slash && (is_url || !isdigit((unsigned char)slash[1]))) {
        *slash = '\0';
        return refuse_path(text, slash + 1, error);
    }

    const char *port = split_port(text);
    int result = parse_host(text, out, error);
    if (!result && port)
        result = ports_parse(port, &out->first_port, &out->last_port, error);
    return !result && out->kind == DESTINATION_NAME ? check_name_ports(out, error) : result;
}

static int parse_socket(const char *text, struct destination *out, struct error *error)
{
    bool is_abstract = text[0] == '@';
    out->kind = is_abstract ? DESTINATION_ABSTRACT : DESTINATION_UNIX;
    out->socket = text + is_abstract;
    if (!*out->socket)
        return error_set(error, EINVAL, "the socket has no name; write unix:/PATH or unix:@NAME");
    if (is_abstract && strlen(out->socket) > LONGEST_SOCKET_NAME)
        return error_set(error, EINVAL, "the socket's name is too long; keep to 107 bytes");
    if (is_abstract && strchr(out->socket, '*'))
        return error_set(error, EINVAL,
                         "an abstract socket takes no pattern; write its whole name");
    return 0;
}

int destination_parse(const char *text, struct destination *out, struct error *error)
{
    *out = (struct destination){0};
    if (!strncasecmp(text, "unix:", strlen("unix:")))
        return parse_socket(text + strlen("unix:"), out, error);
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    if (length > LONGEST_DESTINATION)
        return error_set(error, EINVAL, "the destination is too long; write one HOST:PORT");
    AUTO_FREE char *copy = xstrndup(text, length);
    return parse_internet(copy, out, error);
}
