#include "gateway/http_head.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"

enum {
    MAX_LENGTH_DIGITS = 18,
};

struct lines {
    char *at;
    char *end;
    bool allows_bare_lf; /* old servers send it; safe, since responses are re-encoded */
};

static bool is_token(char character)
{
    return isalnum((unsigned char)character) || character == '-' ||
           (character && strchr("!#$%&'*+.^_`|~", character));
}

size_t http_head_size(const char *text, size_t length, size_t *scanned)
{
    for (const char *end; (end = memchr(text + *scanned, '\n', length - *scanned));) {
        size_t size = (size_t)(end - text) + 1;
        size_t before = size - (size > 1 && end[-1] == '\r' ? 2 : 1);
        if (!before || text[before - 1] == '\n') {
            *scanned = 0;
            return size;
        }
        *scanned = size;
    }
    *scanned = length;
    return 0;
}

static const char *take_line(struct lines *lines, char **line)
{
    char *end = memchr(lines->at, '\n', (size_t)(lines->end - lines->at));
    if (!end)
        return "the head is cut short";
    *line = lines->at;
    lines->at = end + 1;
    if (end > *line && end[-1] == '\r')
        end--;
    else if (!lines->allows_bare_lf)
        return "a line ends without CR";
    for (const char *at = *line; at < end; at++)
        if (((unsigned char)*at < ' ' && *at != '\t') || *at == '\x7f')
            return "a line holds a control character";
    *end = '\0';
    return NULL;
}

static char *skip_token(char *text)
{
    while (is_token(*text))
        text++;
    return text;
}

static enum http_role role_of(const char *name, size_t length)
{
/* clang-format off */
#define ROLE(text, role) {text, sizeof(text) - 1, role}
    /* clang-format on */
    static const struct {
        const char *name;
        size_t length;
        enum http_role role;
    } roles[] = {
        ROLE("host", HTTP_FIELD_HOST),
        ROLE("content-length", HTTP_FIELD_CONTENT_LENGTH),
        ROLE("transfer-encoding", HTTP_FIELD_TRANSFER_ENCODING),
        ROLE("connection", HTTP_FIELD_CONNECTION),
        ROLE("upgrade", HTTP_FIELD_UPGRADE),
        ROLE("keep-alive", HTTP_FIELD_HOP),
        ROLE("proxy-connection", HTTP_FIELD_HOP),
        ROLE("http2-settings", HTTP_FIELD_HOP),
        ROLE("te", HTTP_FIELD_HOP),
        /* Servers that follow CGI treat an underscore as a dash. */
        ROLE("content_length", HTTP_FIELD_HOP),
        ROLE("transfer_encoding", HTTP_FIELD_HOP),
    };
#undef ROLE
    for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
        if (length == roles[i].length && !strcasecmp(name, roles[i].name))
            return roles[i].role;
    return HTTP_FIELD_OTHER;
}

static const char *add_field(struct http_head *head, char *line)
{
    char *colon = skip_token(line);
    if (*line == ' ' || *line == '\t')
        return "a header is folded over lines";
    if (colon == line || *colon != ':')
        return "a header's name is malformed";
    if (head->field_count == HTTP_MAX_FIELDS)
        return "there are more than 256 headers";
    *colon = '\0';
    char *value = colon + 1 + strspn(colon + 1, " \t");
    for (char *end = value + strlen(value); end > value && (end[-1] == ' ' || end[-1] == '\t');)
        *--end = '\0';
    head->fields[head->field_count++] =
        (struct http_field){line, value, role_of(line, (size_t)(colon - line))};
    return NULL;
}

static const char *read_fields(struct lines *lines, struct http_head *head)
{
    for (;;) {
        char *line = NULL;
        const char *problem = take_line(lines, &line);
        if (problem || !*line || (problem = add_field(head, line)))
            return problem;
    }
}

const char *http_field_value(const struct http_head *head, const char *name)
{
    const char *value = NULL;
    for (size_t i = 0; i < head->field_count; i++)
        if (!strcasecmp(head->fields[i].name, name))
            value = value ? "" : head->fields[i].value;
    return value;
}

bool http_is_grpc_type(const char *type)
{
    size_t length = strlen("application/grpc");
    return type && !strncasecmp(type, "application/grpc", length) && strchr("+; ", type[length]);
}

void http_drop_field(struct http_head *head, const char *name)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (!strcasecmp(head->fields[i].name, name))
            head->fields[i].role = HTTP_FIELD_HOP;
}

bool http_list_has(const char *list, const char *word)
{
    while (*(list += strspn(list, ", \t"))) {
        size_t length = strcspn(list, ", \t");
        if (length == strlen(word) && !strncasecmp(list, word, length))
            return true;
        list += length;
    }
    return false;
}

static const char *read_framing(struct http_head *head, const struct http_field *field)
{
    bool is_chunked = field->role == HTTP_FIELD_TRANSFER_ENCODING;
    uint64_t length = 0;
    if (is_chunked) {
        if (head->is_http10 || strcasecmp(field->value, "chunked") != 0)
            return "Transfer-Encoding is not plain HTTP/1.1 chunked";
    } else {
        size_t digits = strspn(field->value, "0123456789");
        if (!digits || digits > MAX_LENGTH_DIGITS || field->value[digits])
            return "Content-Length is not a number";
        length = strtoull(field->value, NULL, 10);
    }
    enum http_framing framing = is_chunked ? HTTP_CHUNKED : HTTP_SIZED;
    bool server_repeats = head->status && !is_chunked && head->framing == HTTP_SIZED &&
                          length == head->content_length;
    if (head->framing != HTTP_UNFRAMED && !server_repeats)
        return "the body's length is given more than once";
    head->framing = framing;
    head->content_length = length;
    return NULL;
}

static const char *interpret_fields(struct http_head *head)
{
    bool keeps_alive = false;
    bool upgrades = false;
    for (const struct http_field *field = head->fields; field < head->fields + head->field_count;
         field++) {
        if (field->role == HTTP_FIELD_HOST && head->method) {
            if (head->host)
                return "there is more than one Host";
            head->host = field->value;
        } else if (field->role == HTTP_FIELD_CONNECTION) {
            head->closes |= http_list_has(field->value, "close");
            keeps_alive |= http_list_has(field->value, "keep-alive");
            upgrades |= http_list_has(field->value, "upgrade");
        } else if (field->role == HTTP_FIELD_UPGRADE) {
            head->is_websocket = !strcasecmp(field->value, "websocket");
        } else if (field->role == HTTP_FIELD_CONTENT_LENGTH ||
                   field->role == HTTP_FIELD_TRANSFER_ENCODING) {
            const char *problem = read_framing(head, field);
            if (problem)
                return problem;
        }
    }
    head->closes |= head->is_http10 && !keeps_alive;
    head->is_websocket &= upgrades && !head->is_http10;
    return NULL;
}

/* Gives what follows the version, or NULL. */
static char *read_version(char *text, struct http_head *head)
{
    size_t prefix = strlen("HTTP/1.");
    if (strncmp(text, "HTTP/1.", prefix) != 0 || (text[prefix] != '0' && text[prefix] != '1'))
        return NULL;
    head->is_http10 = text[prefix] == '0';
    return text + prefix + 1;
}

static const char *read_target(const char *target, struct http_head *head)
{
    if (strpbrk(target, "#\t"))
        return "the target holds a fragment or a tab";
    if (!strncasecmp(target, "http://", 7) || !strncasecmp(target, "https://", 8)) {
        head->authority = strchr(target, '/') + 2;
        head->authority_length = strcspn(head->authority, "/?");
        target = head->authority + head->authority_length;
        if (!*target)
            target = "/";
    }
    head->target = target;
    return *target == '/' ? NULL : "the target is not a path";
}

static const char *read_request_line(char *line, struct http_head *head)
{
    char *first_gap = skip_token(line);
    char *second_gap = first_gap > line && *first_gap == ' ' ? strchr(first_gap + 1, ' ') : NULL;
    const char *rest = second_gap ? read_version(second_gap + 1, head) : NULL;
    if (!rest || *rest)
        return "the request line is not METHOD TARGET HTTP/1.1";
    *first_gap = *second_gap = '\0';
    head->method = line;
    return read_target(first_gap + 1, head);
}

static const char *read_status_line(char *line, struct http_head *head)
{
    char *rest = read_version(line, head);
    if (!rest || *rest != ' ' || strspn(rest + 1, "0123456789") != 3 || rest[1] == '0' ||
        (rest[4] && rest[4] != ' '))
        return "the status line is not HTTP/1.1 STATUS REASON";
    head->status = (unsigned)strtoul(rest + 1, NULL, 10);
    head->reason = rest[4] ? rest + 5 : rest + 4;
    return NULL;
}

static void clear_head(struct http_head *head)
{
    memset(head, 0, offsetof(struct http_head, fields));
}

static const char *read_head(struct lines lines, struct http_head *head,
                             const char *read_first_line(char *, struct http_head *))
{
    clear_head(head);
    char *line = NULL;
    const char *problem = take_line(&lines, &line);
    if (problem || (problem = read_first_line(line, head)) || (problem = read_fields(&lines, head)))
        return problem;
    return interpret_fields(head);
}

const char *http_parse_request(char *text, size_t size, struct http_head *out)
{
    const char *problem =
        read_head((struct lines){text, text + size, false}, out, read_request_line);
    if (problem)
        return problem;
    out->is_websocket &=
        !strcmp(out->method, "GET") && out->framing != HTTP_CHUNKED && !out->content_length;
    return out->host || out->is_http10 ? NULL : "there is no Host";
}

const char *http_parse_response(char *text, size_t size, struct http_head *out)
{
    return read_head((struct lines){text, text + size, true}, out, read_status_line);
}

const char *http_parse_trailers(char *text, size_t size, struct http_head *out)
{
    clear_head(out);
    return read_fields(&(struct lines){text, text + size, false}, out);
}
