#include "daemon/containers/record.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "log/json.h"

#define RECORDS DAEMON_DIRECTORY "/containers"
/* Not among the records, so that a daemon which dies leaves no half of one there. */
#define UNFINISHED RECORDS ".new"

static char *path_of(const struct container_place *place)
{
    return xasprintf(RECORDS "/%" PRIu64, place->cgroup_id);
}

int record_write(const struct container_place *place, struct error *error)
{
    json_auto_t *record = oci_container_to_json(&place->oci);
    json_auto_t *rest =
        json_pack("{ss sI sI sI}", "cgroup", place->cgroup_path, "mount_namespace",
                  (json_int_t)place->mount_namespace, "runtime_root",
                  (json_int_t)place->runtime_root, "root_mount", (json_int_t)place->root_mount);
    AUTO_FREE char *path = path_of(place);
    (void)mkdir(RECORDS, 0700);
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, UNFINISHED, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    AUTO_FREE char *text = json_object_update(record, rest) < 0 ? NULL : json_dumps(record, 0);
    if (!text)
        return error_set(error, EINVAL, "the name of its cgroup is not UTF-8");
    if (fd < 0 || file_write_all(fd, text, strlen(text)) < 0 || rename(UNFINISHED, path) < 0)
        return error_errno(error, "cannot write %s", path);
    return 0;
}

void record_remove(const struct container_place *place)
{
    AUTO_FREE char *path = path_of(place);
    (void)unlink(path);
}

static uint32_t number_of(const json_t *record, const char *key)
{
    return (uint32_t)json_number_value(json_object_get(record, key));
}

place_list record_read_all(void)
{
    AUTO(string_list_free) string_list names = {0};
    place_list places = {0};
    (void)tree_list(AT_FDCWD, RECORDS, &names);
    VECTOR_FOR_EACH (name, &names) {
        json_auto_t *record = oci_read_file(RECORDS, *name);
        const char *cgroup = json_string_value(json_object_get(record, "cgroup"));
        struct container_place place = {
            .cgroup_id = strtoull(*name, NULL, 10),
            .mount_namespace = number_of(record, "mount_namespace"),
            .runtime_root = number_of(record, "runtime_root"),
            .root_mount = number_of(record, "root_mount"),
        };
        if (!cgroup || *cgroup != '/' || !oci_container_from_json(record, &place.oci)) {
            report("warning: cannot read " RECORDS "/%s, so its container keeps its old rules",
                   *name);
            continue;
        }
        place.cgroup_path = xstrdup(cgroup);
        *VECTOR_PUSH(&places) = place;
    }
    return places;
}
