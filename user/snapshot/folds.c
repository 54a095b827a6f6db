#include "snapshot/folds.h"

#include <string.h>

static size_t find_part(const char *path, const char *const *names)
{
    for (const char *part = path; *part;) {
        size_t length = strcspn(part, "/");
        for (const char *const *name = names; *name; name++)
            if (!strncmp(part, *name, length) && !(*name)[length])
                return (size_t)(part - path) + length;
        part += length + (part[length] == '/');
    }
    return 0;
}

size_t folds_dependency_length(const char *path)
{
    static const char *const names[] = {
        "node_modules",     ".venv", "venv", "site-packages", "vendor", ".tox", ".yarn",
        "bower_components", NULL};
    return find_part(path, names);
}

size_t folds_git_length(const char *path)
{
    return find_part(path, (const char *const[]){".git", NULL});
}

size_t folds_length(const char *path)
{
    size_t git = folds_git_length(path);
    size_t dependency = folds_dependency_length(path);
    return git && (!dependency || git < dependency) ? git : dependency;
}
