#include "policy/variable.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

int variable_check_name(const char *name, bool may_be_pattern, struct error *error)
{
    if (!may_be_pattern && strchr(name, '*'))
        return error_set(error, EINVAL, "\"%.200s\" is a pattern; name one variable here", name);
    if (strchr(name, '='))
        return error_set(error, EINVAL,
                         "a variable's name has no \"=\"; give values as set: {NAME: VALUE}");
    if (!*name || strpbrk(name, " \t\r\n,$"))
        return error_set(error, EINVAL,
                         "\"%.200s\" is not a variable's name; write one, such as NODE_ENV", name);
    return 0;
}

bool variable_looks_secret(const char *name)
{
    static const char *const words[] = {"TOKEN",  "SECRET", "PASSW",      "CREDENTIAL",
                                        "APIKEY", "_KEY",   "PASSPHRASE", "_AUTH"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

/* The dynamic linker expands $ORIGIN and $LIB itself, and "$id" is more often text than not. */
static bool is_reference(const char *name, bool has_braces)
{
    if (!strcmp(name, "ORIGIN") || !strcmp(name, "LIB") || !strcmp(name, "PLATFORM") ||
        (!isalpha((unsigned char)name[0]) && name[0] != '_'))
        return false;
    return has_braces || (name[1] && !name[strspn(name, VARIABLE_CAPITALS)]) || getenv(name);
}

const char *variable_find_reference(const char *text, size_t *length)
{
    for (; (text = strchr(text, '$')); text++) {
        bool has_braces = text[1] == '{' || text[1] == '(';
        const char *start = text + 1 + has_braces;
        const char *end = start + strspn(start, VARIABLE_CAPITALS "abcdefghijklmnopqrstuvwxyz");
        AUTO_FREE char *name = xstrndup(start, (size_t)(end - start));
        if (!is_reference(name, has_braces))
            continue;
        *length = (size_t)(end - text) + (has_braces && *end && strchr("})", *end));
        return text;
    }
    return NULL;
}
