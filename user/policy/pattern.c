#include "policy/pattern.h"

#include <string.h>

#include "base/path.h"

bool glob_matches(const char *glob, const char *name, size_t name_length)
{
    const char *after_star = NULL;
    size_t star_end = 0;
    for (size_t at = 0; at < name_length;) {
        if (*glob == '*') {
            after_star = ++glob;
            star_end = at;
        } else if (*glob && *glob == name[at]) {
            glob++;
            at++;
        } else if (after_star) {
            glob = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
    return !glob[strspn(glob, "*")];
}

bool pattern_matches(const struct path_pattern *pattern, const char *path)
{
    const char *below = path_below(pattern->path, path);
    if (!below || !pattern->name)
        return below && !*below;
    const char *name = path_name(below);
    return *name && (pattern->any_depth || name == below) &&
           glob_matches(pattern->name, name, strlen(name));
}

bool pattern_covers(const struct path_pattern *pattern, const char *path)
{
    const char *part = path_below(pattern->path, path);
    if (!part || !pattern->name)
        return part != NULL;
    while (*part) {
        size_t length = strcspn(part, "/");
        if (glob_matches(pattern->name, part, length))
            return true;
        if (!pattern->any_depth)
            break;
        part += length + (part[length] == '/');
    }
    return false;
}

char *pattern_format(const struct path_pattern *pattern)
{
    if (!pattern->name)
        return xstrdup(pattern->path);
    return xasprintf("%s/%s%s", pattern->path[1] ? pattern->path : "",
                     pattern->any_depth ? "**/" : "", pattern->name);
}
