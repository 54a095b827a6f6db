/* A container as its OCI runtime describes it, and the scope that it belongs to. */
#pragma once

#include <jansson.h>

#include "engine/helper/protocol.h"
#include "host/config.h"

#define HOOK_SOCKET DAEMON_DIRECTORY "/hook.sock"

enum {
    /*
     * The hook and the daemon are upgraded at different moments, so this message goes unversioned
     * and never changes. It holds oci_container_to_json's text, or nothing to test the daemon.
     */
    HOOK_MESSAGE = 9,
    OCI_MAX_BYTES = 8 << 20,
};

struct oci_container {
    char *id;
    pid_t pid;           /* of its first process */
    char *root;          /* the path of its root directory while it is being created, else NULL */
    char *cgroup;        /* of one that was found running: a text that ends in its cgroup's path */
    json_t *annotations; /* an object */
};

/* Each gives NULL for anything but JSON. Every number is a real, since a limit may be 2^64 - 1. */
json_t *oci_parse(const struct buffer *text);
json_t *oci_read_file(const char *directory, const char *name);

/* From "id", "pid", "root", "cgroup" and "annotations". False if one of the first two is missing.
 */
bool oci_container_from_json(const json_t *object, struct oci_container *out);
json_t *oci_container_to_json(const struct oci_container *container);
void oci_container_free(struct oci_container *container);

/*
 * The scope that matches the container, or NULL. One that enforces comes before one that audits.
 * Sets *rival, unless that is NULL, to a second that enforces, or to NULL.
 */
const struct host_scope *oci_find_scope(const struct host_config *config,
                                        const struct oci_container *container,
                                        const struct host_scope **rival);
