#include "engine/privileged/programs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "engine/landlock/probe.h"
#include "engine/privileged/bpf_call.h"
#include "engine/privileged/loader.h"
#include "engine/privileged/pins.h"

static const char *const map_names[] = {
    [MAP_NODES] = "nodes",         [MAP_PATTERNS] = "patterns", [MAP_PREFIXES] = "prefixes",
    [MAP_NET_RULES] = "net_rules", [MAP_PLANS] = "plans",       [MAP_GLOBALS] = "globals",
    [MAP_SLOTS] = "slots",         [MAP_RINGS] = "rings",       [MAP_OWNED] = "owned",
};
_Static_assert(ARRAY_SIZE(map_names) == MAP_COUNT, "every map has a name");

int programs_open_map(const char *id, const char *name)
{
    AUTO_FREE char *path = xasprintf(PINS_ROOT "/%s/%s", id, name);
    return pin_open(path);
}

/* False if anything is missing, or the cgroup is not the one that the programs know. */
bool programs_open_loaded(enum engine_kind kind, struct loaded_programs *programs, int cgroup_tree)
{
    const char *id = pins_id(kind);
    *programs = (struct loaded_programs){.kind = kind};
    AUTO_FREE char *cgroup = xasprintf(CGROUP_PREFIX "%s", id);
    programs->control = programs_open_map(id, "control");
    programs->cgroup = openat(cgroup_tree, cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Anyone may write at the top of the BPF file system, unless it was mounted with a mode. */
    struct stat status;
    bool is_whole = programs->control >= 0 && lstat(PINS_ROOT, &status) == 0 && status.st_uid == 0;
    for (size_t map = 0; map < MAP_COUNT; map++) {
        programs->maps[map] = is_whole ? programs_open_map(id, map_names[map]) : -1;
        is_whole = is_whole && programs->maps[map] >= 0;
    }
    struct globals globals;
    if (is_whole && programs->cgroup >= 0 && fstat(programs->cgroup, &status) == 0 &&
        programs_read_globals(programs, &globals) == 0 && globals.root_cgroup == status.st_ino)
        return true;
    programs_close(programs);
    return false;
}

/* This directory records that BPF-LSM failed, so that no run tries it again before a reboot. */
static char *fallback_marker(void)
{
    return xasprintf(PINS_ROOT "/%s/bpf-lsm-is-unavailable", pins_id(KIND_LANDLOCK));
}

static bool open_wanted(enum engine_kind wanted, struct loaded_programs *out, int cgroup_tree)
{
    if (wanted != KIND_AUTO)
        return programs_open_loaded(wanted, out, cgroup_tree);
    if (programs_open_loaded(KIND_BPF, out, cgroup_tree))
        return true;
    AUTO_FREE char *marker = fallback_marker();
    return access(marker, F_OK) == 0 && programs_open_loaded(KIND_LANDLOCK, out, cgroup_tree);
}

static int load(enum engine_kind kind, struct loaded_programs *out, int cgroup_tree,
                struct error *error)
{
    if (programs_open_loaded(kind, out, cgroup_tree))
        return 0;
    int result = loader_load(kind, error);
    if (result == 0 && !programs_open_loaded(kind, out, cgroup_tree))
        return error_set(error, ENOENT, "the programs pinned in " PINS_ROOT " have vanished");
    return result;
}

static int fall_back(struct loaded_programs *out, int cgroup_tree, struct error *error)
{
    struct error second;
    if (landlock_probe(&second) < 0 || load(KIND_LANDLOCK, out, cgroup_tree, &second) < 0)
        return error_set(error, EOPNOTSUPP, "%s. The landlock engine cannot stand in: %s",
                         error->text, second.text);
    AUTO_FREE char *marker = fallback_marker();
    (void)mkdir(marker, 0700);
    return 0;
}

int programs_open(enum engine_kind wanted, struct loaded_programs *out, struct error *error)
{
    AUTO_CLOSE int cgroup_tree = cgroup_tree_open(error);
    if (cgroup_tree < 0)
        return cgroup_tree;
    if (open_wanted(wanted, out, cgroup_tree))
        return 0;

    AUTO_CLOSE int lock = pins_lock(error);
    if (lock < 0)
        return lock;
    if (open_wanted(wanted, out, cgroup_tree))
        return 0;
    /* The helper inherits the lock, so it is held until loading ends even if this process dies. */
    (void)fcntl(lock, F_SETFD, 0);
    int result = load(wanted == KIND_AUTO ? KIND_BPF : wanted, out, cgroup_tree, error);
    if (result == -EOPNOTSUPP && wanted == KIND_AUTO)
        result = fall_back(out, cgroup_tree, error);
    out->is_new = true;
    return result;
}

void programs_close(struct loaded_programs *programs)
{
    close_fd(&programs->cgroup);
    close_fd(&programs->control);
    for (size_t map = 0; map < MAP_COUNT; map++)
        close_fd(&programs->maps[map]);
}

int programs_control(const struct loaded_programs *programs, enum control_command command,
                     struct control *arguments)
{
    arguments->command = command;
    int result = program_run(programs->control, arguments, sizeof(*arguments));
    return result < 0 ? result : -result;
}

int programs_identify(const struct loaded_programs *programs, int fd, struct object_identity *out)
{
    struct control arguments = {.fd = fd};
    int result = programs_control(programs, CONTROL_IDENTIFY, &arguments);
    if (result == 0)
        *out = arguments.object;
    return result;
}

int programs_read_globals(const struct loaded_programs *programs, struct globals *out)
{
    __u32 only = 0;
    return map_lookup(programs->maps[MAP_GLOBALS], &only, out);
}

int programs_read_slot(const struct loaded_programs *programs, __u32 index, struct slot *out)
{
    return map_lookup(programs->maps[MAP_SLOTS], &index, out);
}
