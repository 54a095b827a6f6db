#include "policy/request/graphql.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "policy/request_path.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define BLOCK_QUOTE "\"\"\""
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_DEPTH = 256,
};

const char *const graphql_operation_names[] = {"query", "mutation", "subscription", NULL};

struct scan {
    uint32_t operations;
    bool is_in_definition;
    size_t depth;
    char closers[MAX_DEPTH]; /* the bracket that ends each open level */
};

/* Each of these gives what follows the token at `at`, or NULL if that is malformed. */

/* Parsers disagree on whether other line separators end a comment, so those are refused. */
static const char *skip_comment(const char *at)
{
    for (uint32_t character = 0; *at && *at != '\n' && *at != '\r';) {
        size_t length = text_decode(at, &character);
        if (!length || (character < ' ' && character != '\t') || character == 0x85 ||
            character == 0x2028 || character == 0x2029)
            return NULL;
        at += length;
    }
    return at;
}

static const char *skip_block_string(const char *at)
{
    for (at += 3; *at; at += text_starts_with(at, "\\" BLOCK_QUOTE) ? 4 : 1) {
        /* Some lexers let a backslash escape a backslash here, and so end the string sooner. */
        if (text_starts_with(at, "\\\\" BLOCK_QUOTE))
            return NULL;
        /* Some let the last three of a run of quotes end it, and others the first three. */
        if (text_starts_with(at, BLOCK_QUOTE))
            return at[3] == '"' ? NULL : at + 3;
    }
    return NULL;
}

static const char *skip_string(const char *at)
{
    if (text_starts_with(at, BLOCK_QUOTE))
        return skip_block_string(at);
    for (at++; *at != '"'; at++) {
        if (!*at || *at == '\n' || *at == '\r')
            return NULL;
        if (*at == '\\' && (!*++at || !strchr("\"\\/bfnrtu", *at)))
            return NULL;
    }
    return at + 1;
}

static const char *begin_definition(struct scan *scan, const char *at)
{
    scan->is_in_definition = true;
    if (*at == '{') {
        scan->operations |= GRAPHQL_QUERY;
        return at;
    }
    size_t length = strspn(at, NAME_CHARACTERS);
    for (unsigned i = 0; graphql_operation_names[i]; i++) {
        if (length == strlen(graphql_operation_names[i]) &&
            text_starts_with(at, graphql_operation_names[i])) {
            scan->operations |= 1U << i;
            return at + length;
        }
    }
    return length == strlen("fragment") && text_starts_with(at, "fragment") ? at + length : NULL;
}

static const char *take_bracket(struct scan *scan, const char *at)
{
    if (strchr("{[(", *at)) {
        if (scan->depth == MAX_DEPTH)
            return NULL;
        scan->closers[scan->depth++] = *at == '{' ? '}' : *at == '[' ? ']' : ')';
    } else if (!scan->depth || scan->closers[--scan->depth] != *at) {
        return NULL;
    } else if (!scan->depth && *at == '}') {
        scan->is_in_definition = false;
    }
    return at + 1;
}

static const char *take_token(struct scan *scan, const char *at)
{
    if (strchr(" \t\r\n,", *at))
        return at + 1;
    if (text_starts_with(at, BYTE_ORDER_MARK))
        return at + strlen(BYTE_ORDER_MARK);
    if (*at == '#')
        return skip_comment(at);
    if (!scan->is_in_definition)
        return begin_definition(scan, at);
    if (*at == '"')
        return scan->depth ? skip_string(at) : NULL;
    if (strchr("{[()]}", *at))
        return take_bracket(scan, at);
    return strchr(NAME_CHARACTERS "!$&.:=@|+-", *at) ? at + 1 : NULL;
}

uint32_t graphql_scan(const char *document)
{
    struct scan scan = {0};
    while (document && *document)
        document = take_token(&scan, document);
    return document && !scan.is_in_definition ? scan.operations : 0;
}

char *graphql_format(uint32_t operations, const char *separator)
{
    struct buffer text = {0};
    for (unsigned i = 0; graphql_operation_names[i]; i++)
        if (operations & 1U << i)
            buffer_printf(&text, "%s%s", text.length ? separator : "", graphql_operation_names[i]);
    return buffer_take(&text);
}

/* Any other key may name a document that the server has stored, and runs instead of `query`. */
static bool is_harmless(const char *key, const json_t *value)
{
    if (!strcmp(key, "extensions"))
        return json_is_null(value) ||
               (json_is_object(value) &&
                json_object_size(value) == (json_object_get(value, "clientLibrary") ? 1U : 0U));
    return !strcmp(key, "query") || !strcmp(key, "variables") || !strcmp(key, "operationName");
}

bool graphql_fit_object(uint32_t allowed, json_t *object, struct request_fit *fit)
{
    free(TAKE_PTR(fit->operation));
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!is_harmless(json_object_iter_key(at), json_object_iter_value(at)))
            return request_fit_refuse(fit, "it has more than query, variables and operationName, "
                                           "as a persisted query does, so it cannot be judged");
    const char *document = json_string_value(json_object_get(object, "query"));
    if (!document)
        return request_fit_refuse(fit, "it has no GraphQL document to judge");
    uint32_t operations = graphql_scan(document);
    if (!operations)
        return request_fit_refuse(fit, "its GraphQL document is malformed");
    fit->graphql |= operations;
    AUTO_FREE char *found = graphql_format(fit->graphql, " ");
    fit->operation = xasprintf("GraphQL %s", found);
    if (!(operations & ~allowed))
        return true;
    AUTO_FREE char *listed = graphql_format(allowed, " and ");
    fit->is_unlisted = true;
    return request_fit_refuse(fit, "the rule allows only %s", listed);
}

/* Adds KEY=VALUE, unless servers could read it in different ways. */
static bool add_parameter(json_t *object, char *key)
{
    char *value = strchr(key, '=');
    if (!value || strchr(key, ';'))
        return false;
    *value++ = '\0';
    for (char *at = value; *at; at++) {
        if (*at == '%' && !(isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])))
            return false;
        if (*at == '+')
            *at = ' ';
    }
    size_t length = percent_decode(value, strlen(value), value);
    value[length] = '\0';
    if (strlen(value) != length || json_object_get(object, key))
        return false;
    return json_object_set_new(object, key,
                               !strcmp(key, "extensions")
                                   ? json_loadb(value, length, JSON_REJECT_DUPLICATES, NULL)
                                   : json_stringn(value, length)) == 0;
}

bool graphql_fit_url(uint32_t allowed, const char *query, struct request_fit *fit)
{
    json_auto_t *object = json_object();
    AUTO_FREE char *parameters = xstrdup(query);
    for (char *rest = parameters; rest && *rest;)
        if (!add_parameter(object, strsep(&rest, "&")))
            return request_fit_refuse(fit, "the URL's query is malformed or has a repeated key");
    return graphql_fit_object(allowed, object, fit);
}
