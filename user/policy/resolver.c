#include "policy/resolver.h"

#include <limits.h>
#include <string.h>

#include "base/path.h"

enum {
    MAX_LINKS = 40, /* the kernel's own limit */
};

static struct known_name examine(const char *path)
{
    struct stat status;
    char target[PATH_MAX];
    ssize_t length = 0;
    if (lstat(path, &status) < 0 ||
        (S_ISLNK(status.st_mode) && (length = readlink(path, target, sizeof(target))) <= 0))
        return (struct known_name){0};
    return (struct known_name){length ? xstrndup(target, (size_t)length) : NULL, status.st_mode,
                               status.st_uid};
}

/* The result is valid until the next look-up. */
static const struct known_name *look_up(struct resolver *resolver, const char *path)
{
    uint32_t number = hash_table_add(&resolver->paths, path, strlen(path));
    if (number > resolver->names.count)
        *VECTOR_PUSH(&resolver->names) = examine(path);
    return &resolver->names.items[number - 1];
}

struct walk {
    struct buffer done; /* empty for the root */
    char *rest;
    size_t missing; /* how many of the last parts of done do not exist */
};

static void drop_last_part(struct walk *walk)
{
    const char *done = buffer_text(&walk->done);
    const char *slash = strrchr(done, '/');
    if (slash)
        buffer_truncate(&walk->done, (size_t)(slash - done));
    if (walk->missing)
        walk->missing--;
}

/* Gives the entry if the part is a symlink. */
static const struct known_name *step(struct resolver *resolver, struct walk *walk, const char *part,
                                     size_t length)
{
    if (!length || (length == 1 && part[0] == '.'))
        return NULL;
    if (length == 2 && part[0] == '.' && part[1] == '.') {
        drop_last_part(walk);
        return NULL;
    }
    buffer_add_char(&walk->done, '/');
    buffer_add(&walk->done, part, length);
    resolver->work += walk->missing ? length : walk->done.length;
    const struct known_name *entry = walk->missing ? NULL : look_up(resolver, walk->done.data);
    if (!entry || !entry->mode)
        walk->missing++;
    return entry && entry->target ? entry : NULL;
}

struct resolved resolver_follow(struct resolver *resolver, const char *path)
{
    struct resolved result = {0};
    struct walk walk = {0};
    while (*path && !result.is_loop) {
        size_t length = strcspn(path, "/");
        const struct known_name *link = step(resolver, &walk, path, length);
        path += length + (path[length] == '/');
        if (!link)
            continue;
        string_list_add(&result.links, walk.done.data);
        result.is_loop = result.links.count > MAX_LINKS;
        if (result.is_loop)
            break;
        drop_last_part(&walk);
        if (link->target[0] == '/')
            buffer_truncate(&walk.done, 0);
        char *rest = path_join(link->target, path);
        free(walk.rest);
        path = walk.rest = rest;
    }
    free(walk.rest);
    if (!walk.done.length)
        buffer_add_char(&walk.done, '/');
    result.path = buffer_take(&walk.done);
    if (!walk.missing && !result.is_loop) {
        const struct known_name *entry = look_up(resolver, result.path);
        result.mode = entry->mode;
        result.owner = entry->owner;
    }
    return result;
}

struct resolved resolver_follow_from(struct resolver *resolver, const char *directory,
                                     const char *path)
{
    AUTO_FREE char *whole = path_from(directory, path);
    return resolver_follow(resolver, whole);
}

mode_t resolver_mode_of(struct resolver *resolver, const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    return look_up(resolver, path)->mode;
}

void resolved_free(struct resolved *resolved)
{
    free(resolved->path);
    string_list_free(&resolved->links);
    *resolved = (struct resolved){0};
}

void resolver_free(struct resolver *resolver)
{
    VECTOR_FOR_EACH (name, &resolver->names)
        free(name->target);
    free(resolver->names.items);
    hash_table_free(&resolver->paths);
    *resolver = (struct resolver){0};
}
