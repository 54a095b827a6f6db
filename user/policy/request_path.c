#include "policy/request_path.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

enum {
    MAX_ENCODING_DEPTH = 4,
};

static int hex_value(char digit)
{
    return isdigit((unsigned char)digit) ? digit - '0' : tolower((unsigned char)digit) - 'a' + 10;
}

static bool is_escape(const char *text, size_t left)
{
    return left >= 3 && text[0] == '%' && isxdigit((unsigned char)text[1]) &&
           isxdigit((unsigned char)text[2]);
}

size_t percent_decode(const char *text, size_t length, char *out)
{
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        if (is_escape(text + i, length - i)) {
            out[used++] = (char)(hex_value(text[i + 1]) << 4 | hex_value(text[i + 2]));
            i += 2;
        } else {
            out[used++] = text[i];
        }
    }
    return used;
}

/* Some servers end a segment at a backslash, and some drop ";parameters" or blanks from it. */
static bool has_dot_segment(const char *path, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (path[i] != '/' && path[i] != '\\')
            continue;
        size_t end = i + 1;
        while (end < length && end < i + 3 && path[end] == '.')
            end++;
        if (end > i + 1 && (end == length || strchr("/\\;?# ", path[end])))
            return true;
    }
    return false;
}

static const char *check_bytes(const char *path, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)path[i];
        unsigned char next = i + 1 < length ? (unsigned char)path[i + 1] : 0xff;
        if (iscntrl(byte))
            return "the path holds a control character";
        if (byte == 0xc0 || byte == 0xc1 || (byte == 0xe0 && next >= 0x80 && next < 0xa0) ||
            (byte == 0xf0 && next >= 0x80 && next < 0x90))
            return "the path holds overlong UTF-8";
    }
    return has_dot_segment(path, length) ? "the path has a dot segment" : NULL;
}

const char *request_path_problem(const char *path, size_t length)
{
    if (memchr(path, '\\', length))
        return "the path holds a backslash";
    if (!memchr(path, '%', length))
        return check_bytes(path, length);
    for (size_t i = 0; i < length; i++)
        if (path[i] == '%' && !is_escape(path + i, length - i))
            return "the path holds a malformed % escape";

    AUTO_FREE char *decoded = xstrndup(path, length);
    for (int depth = 0; depth <= MAX_ENCODING_DEPTH; depth++) {
        size_t shorter = percent_decode(decoded, length, decoded);
        if (shorter == length)
            return check_bytes(decoded, length);
        length = shorter;
    }
    return "the path is encoded too many times";
}

/* Each of these points at the '/' before a segment, or at the end. */
static const char *next_segment(const char *at, const char *end)
{
    const char *slash = memchr(at + 1, '/', (size_t)(end - at - 1));
    return slash ? slash : end;
}

static bool is_any_depth(const char *pattern)
{
    return !strncmp(pattern, "/**", 3) && (!pattern[3] || pattern[3] == '/');
}

static bool segment_matches(const char *glob, size_t glob_length, const char *text, size_t length)
{
    if (glob_length == 1 && *glob == '*')
        return length > 0;
    return glob_length == length && !memcmp(glob, text, length);
}

/* Only the latest "**" is ever retried, so the time is at most pattern times path. */
static bool segments_match(const char *pattern, const char *path, const char *end)
{
    const char *retry_pattern = NULL;
    const char *retry_path = NULL;
    while (path < end) {
        if (is_any_depth(pattern)) {
            retry_pattern = pattern += 3;
            retry_path = path;
            continue;
        }
        const char *pattern_next = *pattern ? strchrnul(pattern + 1, '/') : NULL;
        const char *path_next = next_segment(path, end);
        if (pattern_next && segment_matches(pattern + 1, (size_t)(pattern_next - pattern - 1),
                                            path + 1, (size_t)(path_next - path - 1))) {
            pattern = pattern_next;
            path = path_next;
        } else if (retry_pattern) {
            pattern = retry_pattern;
            path = retry_path = next_segment(retry_path, end);
        } else {
            return false;
        }
    }
    while (is_any_depth(pattern))
        pattern += 3;
    return !*pattern;
}

bool request_path_matches(const char *pattern, const char *path, size_t length)
{
    if (!segments_match(pattern, path, path + length))
        return false;
    if (!memchr(path, '%', length))
        return true;
    AUTO_FREE char *decoded = xstrndup(path, length);
    AUTO_FREE char *decoded_pattern = xstrdup(pattern);
    decoded_pattern[percent_decode(pattern, strlen(pattern), decoded_pattern)] = '\0';
    length = percent_decode(path, length, decoded);
    for (size_t i = 0; i < length; i++)
        if (decoded[i] == '\\')
            decoded[i] = '/';
    return segments_match(decoded_pattern, decoded, decoded + length);
}
