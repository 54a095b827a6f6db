#include "policy/read/request_rule.h"

#include <ctype.h>
#include <string.h>

enum {
    LONGEST_METHOD = 32,
    LONGEST_REQUEST_PATH = 2048,
};

static bool is_method(const char *text, size_t length)
{
    if (length == 1 && text[0] == '*')
        return true;
    for (size_t i = 0; i < length; i++)
        if (!isalpha((unsigned char)text[i]) && text[i] != '-')
            return false;
    return length && length <= LONGEST_METHOD;
}

static int check_segment(const char *segment, size_t length, struct error *error)
{
    if (length && length <= 2 && strspn(segment, ".") == length)
        return error_set(error, EINVAL, "a request's path has no dot segments; write it plainly");
    if (memchr(segment, '*', length) && (length > 2 || strspn(segment, "*") != length))
        return error_set(error, EINVAL,
                         "\"%.*s\" mixes * with text; write * for one whole segment, or ** for any "
                         "number",
                         (int)length, segment);
    return 0;
}

static int check_path(const char *path, struct error *error)
{
    if (strlen(path) > LONGEST_REQUEST_PATH)
        return error_set(error, EINVAL, "the request's path is too long; keep to %d bytes",
                         LONGEST_REQUEST_PATH);
    if (strpbrk(path, "?#"))
        return error_set(error, EINVAL, "the query is not matched; write only \"%.*s\"",
                         (int)strcspn(path, "?#"), path);
    if (strstr(path, "//"))
        return error_set(error, EINVAL, "the request's path has an empty segment; write one slash");
    for (const char *at = path; *at; at++)
        if (!isgraph((unsigned char)*at) || *at == '\\')
            return error_set(error, EINVAL,
                             "a request's path holds only visible ASCII and no backslash; write "
                             "one request to an item, with * for such a segment");
    int result = 0;
    for (size_t length = 0; *path && !result; path += length) {
        length = strcspn(++path, "/");
        result = check_segment(path, length, error);
    }
    return result;
}

int request_parse(const char *text, struct request_rule *out, struct error *error)
{
    size_t length = strcspn(text, " \t");
    const char *path = text + length + strspn(text + length, " \t");
    if (!is_method(text, length) || path[0] != '/')
        return error_set(error, EINVAL,
                         "\"%.200s\" is not a request; write a method and a path, as in "
                         "\"GET /v1/models/**\"",
                         text);
    int result = check_path(path, error);
    if (result)
        return result;
    *out = (struct request_rule){.method = xstrndup(text, length), .path = xstrdup(path)};
    for (char *letter = out->method; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return 0;
}
