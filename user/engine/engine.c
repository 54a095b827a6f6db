#include "engine/engine.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "engine/loader.h"
#include "engine/pins.h"

static const char *const map_names[] = {
    [MAP_NODES] = "nodes",         [MAP_PATTERNS] = "patterns", [MAP_PREFIXES] = "prefixes",
    [MAP_NET_RULES] = "net_rules", [MAP_PLANS] = "plans",       [MAP_GLOBALS] = "globals",
    [MAP_SLOTS] = "slots",         [MAP_RINGS] = "rings",       [MAP_OWNED] = "owned",
};
_Static_assert(ARRAY_SIZE(map_names) == MAP_COUNT, "every map has a name");

static int get_pinned(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    return bpf_obj_get(path);
}

/* False if anything is missing, or the cgroup is not the one that the programs know. */
bool engine_open_loaded(struct engine *engine, int cgroup_tree)
{
    const char *id = pins_id();
    AUTO_FREE char *directory = path_join(PINS_ROOT, id);
    AUTO_FREE char *cgroup = xasprintf(CGROUP_PREFIX "%s", id);
    engine->control = get_pinned(directory, "control");
    engine->cgroup = openat(cgroup_tree, cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Anyone may write at the top of the BPF file system, unless it was mounted with a mode. */
    struct stat status;
    bool is_whole = engine->control >= 0 && lstat(PINS_ROOT, &status) == 0 && status.st_uid == 0;
    for (size_t map = 0; map < MAP_COUNT; map++) {
        engine->maps[map] = get_pinned(directory, map_names[map]);
        is_whole = is_whole && engine->maps[map] >= 0;
    }
    struct globals globals;
    if (is_whole && engine->cgroup >= 0 && fstat(engine->cgroup, &status) == 0 &&
        engine_read_globals(engine, &globals) == 0 && globals.root_cgroup == status.st_ino)
        return true;
    engine_close(engine);
    return false;
}

int engine_open(struct engine *out, struct error *error)
{
    AUTO_CLOSE int cgroup_tree = cgroup_tree_open(error);
    if (cgroup_tree < 0)
        return cgroup_tree;
    if (engine_open_loaded(out, cgroup_tree))
        return 0;

    AUTO_CLOSE int lock = pins_lock(error);
    if (lock < 0)
        return lock;
    if (engine_open_loaded(out, cgroup_tree))
        return 0;
    int result = loader_load(cgroup_tree, error);
    if (result == 0 && !engine_open_loaded(out, cgroup_tree))
        return error_set(error, ENOENT, "the programs pinned in " PINS_ROOT " have vanished");
    return result;
}

void engine_close(struct engine *engine)
{
    close_fd(&engine->cgroup);
    close_fd(&engine->control);
    for (size_t map = 0; map < MAP_COUNT; map++)
        close_fd(&engine->maps[map]);
}

int engine_control(const struct engine *engine, enum control_command command,
                   struct control *arguments)
{
    arguments->command = command;
    struct bpf_test_run_opts run = {
        .sz = sizeof(run), .ctx_in = arguments, .ctx_size_in = sizeof(*arguments)};
    int result = bpf_prog_test_run_opts(engine->control, &run);
    return result < 0 ? result : -(int)run.retval;
}

int engine_identify(const struct engine *engine, int fd, struct object_identity *out)
{
    struct control arguments = {.fd = fd};
    int result = engine_control(engine, CONTROL_IDENTIFY, &arguments);
    if (result == 0)
        *out = arguments.object;
    return result;
}

int engine_read_globals(const struct engine *engine, struct globals *out)
{
    __u32 only = 0;
    return bpf_map_lookup_elem(engine->maps[MAP_GLOBALS], &only, out);
}

int engine_read_slot(const struct engine *engine, __u32 index, struct slot *out)
{
    return bpf_map_lookup_elem(engine->maps[MAP_SLOTS], &index, out);
}
