#include "daemon/containers/discovery.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/lineage.h"
#include "base/path.h"
#include "log/json.h"

/*
 * Where podman and CRI-O, containerd, and Docker have their runtime keep its state. The daemon may
 * be in a container itself, so the paths start at the root of pid 1.
 */
#define STATE_FILES                                                                                \
    "/proc/1/root/run/{runc,crun,containerd/runc/*,docker/runtime-runc/*}/*/{state.json,status}"

/* runc keeps each annotation as the text KEY=VALUE. */
static json_t *annotations_of_runc(const json_t *state)
{
    const json_t *labels = json_object_get(json_object_get(state, "config"), "labels");
    json_t *annotations = json_object();
    for (size_t i = 0; i < json_array_size(labels); i++) {
        const char *label = json_string_value(json_array_get(labels, i));
        const char *equals = label ? strchr(label, '=') : NULL;
        if (equals)
            json_object_setn_new(annotations, label, (size_t)(equals - label),
                                 json_of_text(equals + 1));
    }
    return annotations;
}

static json_t *annotations_of_crun(const char *directory)
{
    json_auto_t *config = oci_read_file(directory, "config.json");
    return json_incref(json_object_get(config, "annotations"));
}

static json_t *cgroup_of(const json_t *state)
{
    json_t *of_runc = json_object_get(json_object_get(state, "cgroup_paths"), "");
    return of_runc ? of_runc : json_object_get(state, "cgroup-path");
}

/* False if the container has stopped, whose pid may then be another process's. */
static bool read_state(const json_t *state, const char *directory, bool is_runc,
                       struct oci_container *out)
{
    json_auto_t *container = json_pack(
        "{so sO? sO? so?}", "id", json_of_text(path_name(directory)), "pid",
        json_object_get(state, is_runc ? "init_process_pid" : "pid"), "cgroup", cgroup_of(state),
        "annotations", is_runc ? annotations_of_runc(state) : annotations_of_crun(directory));
    double started = json_number_value(
        json_object_get(state, is_runc ? "init_process_start" : "process-start-time"));
    struct lineage process;
    return oci_container_from_json(container, out) && lineage_read(out->pid, &process) &&
           (double)process.start_ticks == started;
}

/*
 * containerd runs no hook for the container that only holds a pod's namespaces. Under any other
 * engine a container's author could set this annotation.
 */
static bool is_pause(const struct oci_container *container, const char *directory)
{
    const char *type = json_string_value(
        json_object_get(container->annotations, "io.kubernetes.cri.container-type"));
    return type && !strcmp(type, "sandbox") &&
           path_covers("/proc/1/root/run/containerd/runc/k8s.io", directory);
}

oci_list discovery_find_new(struct hash_table *seen, bool *has_failed)
{
    oci_list found = {0};
    struct hash_table present = {0};
    AUTO(globfree) glob_t files = {0};
    (void)glob(STATE_FILES, GLOB_BRACE | GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct stat status;
        if (stat(files.gl_pathv[i], &status) < 0)
            continue;
        /* An id can be used again, and each runtime writes a new file for it. */
        const uint64_t key[] = {status.st_dev, status.st_ino, (uint64_t)status.st_ctim.tv_sec,
                                (uint64_t)status.st_ctim.tv_nsec};
        if (!hash_table_find(seen, key, sizeof(key))) {
            AUTO_FREE char *directory = path_parent(files.gl_pathv[i]);
            /* While this FIFO exists the runtime still sets the container up, so it must wait. */
            AUTO_FREE char *fifo = path_join(directory, "exec.fifo");
            if (access(fifo, F_OK) == 0)
                continue;
            const char *name = path_name(files.gl_pathv[i]);
            json_auto_t *state = oci_read_file(directory, name);
            if (!state && access(files.gl_pathv[i], F_OK) == 0) {
                report("warning: cannot read %s, so that container may run unconfined",
                       files.gl_pathv[i]);
                *has_failed = true;
            }
            struct oci_container container = {0};
            if (read_state(state, directory, !strcmp(name, "state.json"), &container) &&
                !is_pause(&container, directory))
                *VECTOR_PUSH(&found) = container;
            else
                oci_container_free(&container);
        }
        (void)hash_table_add(&present, key, sizeof(key));
    }
    hash_table_free(seen);
    *seen = present;
    return found;
}
