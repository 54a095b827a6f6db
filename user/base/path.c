#include "base/path.h"

#include <string.h>

#include "base/alloc.h"

const char *path_below(const char *top, const char *path)
{
    if (top[0] == '/' && !top[1])
        return path[0] == '/' ? path + 1 : NULL;
    while (*top && *top == *path) {
        top++;
        path++;
    }
    if (*top)
        return NULL;
    if (*path == '/')
        return path + 1;
    return *path ? NULL : path;
}

bool path_covers(const char *top, const char *path)
{
    return path_below(top, path) != NULL;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_parent(const char *path)
{
    size_t length = (size_t)(path_name(path) - path);
    return xstrndup(path, length > 1 ? length - 1 : length);
}

char *path_join(const char *directory, const char *name)
{
    size_t length = strlen(directory);
    char *path = xreallocarray(NULL, length + strlen(name) + 2, 1);
    char *end = stpcpy(path, directory);
    if (*name && length && end[-1] != '/')
        *end++ = '/';
    stpcpy(end, name);
    return path;
}

char *path_from(const char *directory, const char *path)
{
    return path[0] == '/' ? xstrdup(path) : path_join(directory, path);
}
