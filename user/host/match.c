#include "host/match.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/account.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"

static const char *const keys[] = {
    [MATCH_ALL] = "all",   [MATCH_USER] = "user",           [MATCH_CGROUP] = "cgroup",
    [MATCH_UNIT] = "unit", [MATCH_CONTAINER] = "container", NULL,
};

const char *host_match_key(enum host_match_kind kind)
{
    return keys[kind];
}

static int read_all(const char *text, struct host_match *out, struct error *error)
{
    (void)out;
    if (strcasecmp(text, "true") != 0)
        return error_set(error, EINVAL,
                         "all can only be true; for less, match a user, a unit or a cgroup");
    return 0;
}

static int read_user(const char *text, struct host_match *out, struct error *error)
{
    AUTO(account_free) struct account account = {0};
    int result = account_find(text, &account, error);
    out->uid = account.uid;
    out->text = TAKE_PTR(account.name);
    return result;
}

static int read_cgroup(const char *text, struct host_match *out, struct error *error)
{
    const char *below_mount = path_below("/sys/fs/cgroup", text);
    AUTO_FREE char *parts = xstrdup(below_mount ? below_mount : text);
    AUTO_BUFFER struct buffer path = {0};
    size_t count = 0;
    char *rest = NULL;
    for (char *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (!strcmp(part, ".") || !strcmp(part, "..") || strpbrk(part, "*\n") ||
            strlen(part) > NAME_MAX)
            return error_set(error, EINVAL,
                             "\"%.100s\" cannot be part of a cgroup's path; write the path as "
                             "/proc/PID/cgroup shows it, which covers all beneath",
                             part);
        if (++count > HOST_MAX_CGROUP_PARTS)
            return error_set(error, EINVAL,
                             "the cgroup lies more than %d levels deep; name one above it",
                             HOST_MAX_CGROUP_PARTS);
        buffer_printf(&path, "/%s", part);
    }
    if (!count)
        return error_set(error, EINVAL,
                         "the root cgroup holds everything; name one beneath it, or match "
                         "{all: true}");
    out->text = buffer_take(&path);
    return 0;
}

static bool ends_with_any(const char *text, const char *const *suffixes)
{
    while (*suffixes && !text_ends_with(text, *suffixes))
        suffixes++;
    return *suffixes != NULL;
}

static bool is_unit_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(":-_.\\@", *at))
            return false;
    return name[0] != '.' && strlen(name) <= NAME_MAX;
}

static int read_unit(const char *text, struct host_match *out, struct error *error)
{
    static const char *const running[] = {".service", ".scope", ".slice", ".socket",
                                          ".mount",   ".swap",  NULL};
    static const char *const idle[] = {".target", ".timer", ".path", ".device", ".automount", NULL};
    if (ends_with_any(text, idle))
        return error_set(error, EINVAL, "%.200s has no processes; name the service that it starts",
                         text);
    out->text = xasprintf("%s%s", text, ends_with_any(text, running) ? "" : ".service");
    if (!is_unit_name(out->text))
        return error_set(error, EINVAL,
                         "\"%.200s\" is not a unit's name; write it as systemctl shows it", text);
    if (!strcmp(out->text, "-.slice"))
        return error_set(error, EINVAL, "the root slice holds everything; match {all: true}");
    if (strrchr(out->text, '.')[-1] == '@')
        return error_set(error, EINVAL,
                         "%s is a template; name one instance, or the slice that holds them all",
                         out->text);
    return 0;
}

static int read_container(const struct node *map, struct host_match *out, struct error *error)
{
    out->kind = MATCH_CONTAINER;
    if (map->kind != NODE_MAP)
        return node_error(map, error,
                          "container takes OCI annotations; write {container: {KEY: VALUE}}");
    AUTO_BUFFER struct buffer text = {0};
    NODE_FOR_EACH_KEY (key, map) {
        int result = node_expect_text(key, "an annotation's key", error);
        if (result || (result = node_expect_text(node_value_of(key), key->text, error)))
            return result;
        /* A key that no container has would leave the containers open without a word. */
        if (strpbrk(key->text, "*= \t" NO_BREAK_SPACE))
            return node_error(key, error,
                              "\"%.200s\" is not an annotation's key; write the whole key, a colon "
                              "and the value, in which * stands for any text",
                              key->text);
        *VECTOR_PUSH(&out->annotations) =
            (struct annotation_test){xstrdup(key->text), xstrdup(node_value_of(key)->text)};
        buffer_printf(&text, "%s%s=%s", text.length ? ", " : "", key->text,
                      node_value_of(key)->text);
    }
    out->text = xstrdup(text.length ? text.data : "*");
    return 0;
}

void host_match_free(struct host_match *match)
{
    VECTOR_FOR_EACH (test, &match->annotations) {
        free(test->key);
        free(test->glob);
    }
    free(match->annotations.items);
    free(match->text);
}

int host_match_read(const struct node *map, const char *what, struct host_match *out,
                    struct error *error)
{
    static int (*const readers[])(const char *, struct host_match *, struct error *) = {
        [MATCH_ALL] = read_all,
        [MATCH_USER] = read_user,
        [MATCH_CGROUP] = read_cgroup,
        [MATCH_UNIT] = read_unit,
    };
    if (map->kind != NODE_MAP || map->children.count != 2)
        return node_error(map, error,
                          "%s takes exactly one key; write {user: NAME}, {unit: NAME}, "
                          "{cgroup: PATH} or {container: {KEY: VALUE}}",
                          what);
    int result = node_expect_map(map, what, keys, error);
    const struct node *container = node_get(map, keys[MATCH_CONTAINER]);
    if (!result && container)
        return read_container(container, out, error);
    for (unsigned kind = 0; kind < ARRAY_SIZE(readers) && !result; kind++) {
        const struct node *value = node_get(map, keys[kind]);
        if (!value || (result = node_expect_text(value, keys[kind], error)))
            continue;
        out->kind = (enum host_match_kind)kind;
        result = readers[kind](value->text, out, error);
        return result ? node_blame(value, result, error) : 0;
    }
    return result;
}
