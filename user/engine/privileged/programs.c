#include "engine/privileged/programs.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "engine/bpf/support.h"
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
bool programs_open_loaded(struct loaded_programs *programs, int cgroup_tree)
{
    const char *id = pins_id();
    *programs = (struct loaded_programs){0};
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

bool programs_may_load(void)
{
    /* The kernel checks the caller's capabilities before it finds the instructions missing. */
    union bpf_attr request;
    memset(&request, 0, sizeof(request));
    request.prog_type = BPF_PROG_TYPE_LSM;
    request.insn_cnt = 1;
    request.license = (uintptr_t) "GPL";
    return syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request)) < 0 && errno != EPERM &&
           errno != EACCES && errno != ENOSYS;
}

int programs_open(struct loaded_programs *out, bool expects_scopes, struct error *error)
{
    AUTO_CLOSE int cgroup_tree = cgroup_tree_open(error);
    if (cgroup_tree < 0)
        return cgroup_tree;
    if (programs_open_loaded(out, cgroup_tree))
        return 0;

    AUTO_CLOSE int lock = pins_lock(error);
    if (lock < 0)
        return lock;
    if (programs_open_loaded(out, cgroup_tree))
        return 0;
    int result = loader_load(lock, expects_scopes, error);
    if (result == -EOPNOTSUPP && programs_may_load())
        support_note_failure();
    if (result == 0 && !programs_open_loaded(out, cgroup_tree))
        return error_set(error, ENOENT, "the programs pinned in " PINS_ROOT " have vanished");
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
