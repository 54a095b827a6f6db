#include "policy/variable.h"

#include <string.h>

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
