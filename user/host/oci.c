#include "host/oci.h"

#include <fcntl.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "log/json.h"
#include "policy/pattern.h"

json_t *oci_parse(const struct buffer *text)
{
    return json_loadb(buffer_text(text), text->length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL,
                      NULL);
}

json_t *oci_read_file(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_BUFFER struct buffer text = {0};
    return file_read_at(AT_FDCWD, path, OCI_MAX_BYTES, &text) < 0 ? NULL : oci_parse(&text);
}

bool oci_container_from_json(const json_t *object, struct oci_container *out)
{
    const char *id = json_string_value(json_object_get(object, "id"));
    double pid = json_number_value(json_object_get(object, "pid"));
    json_t *annotations = json_object_get(object, "annotations");
    if (!id || !*id || pid < 1 || pid > INT_MAX)
        return false;
    *out = (struct oci_container){
        .id = xstrdup(id),
        .pid = (pid_t)pid,
        .root = xstrdup_or_null(json_string_value(json_object_get(object, "root"))),
        .cgroup = xstrdup_or_null(json_string_value(json_object_get(object, "cgroup"))),
        .annotations = json_is_object(annotations) ? json_incref(annotations) : json_object(),
    };
    return true;
}

json_t *oci_container_to_json(const struct oci_container *container)
{
    return json_pack("{so si so sO}", "id", json_of_text(container->id), "pid", container->pid,
                     "root", json_of_text(container->root), "annotations", container->annotations);
}

void oci_container_free(struct oci_container *container)
{
    free(container->id);
    free(container->root);
    free(container->cgroup);
    json_decref(container->annotations);
    *container = (struct oci_container){0};
}

static bool matches(const struct host_match *match, const struct oci_container *container)
{
    VECTOR_FOR_EACH (test, &match->annotations) {
        const json_t *value = json_object_get(container->annotations, test->key);
        if (!json_is_string(value) ||
            !glob_matches(test->glob, json_string_value(value), json_string_length(value)))
            return false;
    }
    return match->kind == MATCH_CONTAINER;
}

static bool is_in_scope(const struct host_scope *scope, const struct oci_container *container)
{
    VECTOR_FOR_EACH (exemption, &scope->exempt)
        if (matches(exemption, container))
            return false;
    return matches(&scope->match, container);
}

const struct host_scope *oci_find_scope(const struct host_config *config,
                                        const struct oci_container *container,
                                        const struct host_scope **rival)
{
    const struct host_scope *chosen = NULL;
    const struct host_scope *second = NULL;
    VECTOR_FOR_EACH (scope, &config->scopes) {
        if (!is_in_scope(scope, container))
            continue;
        if (!chosen || (chosen->audit && !scope->audit))
            chosen = scope;
        else if (!scope->audit && !second)
            second = scope;
    }
    if (rival)
        *rival = second;
    return chosen;
}
