#include "helper/load.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "engine/privileged/bpf_call.h"
#include "engine/privileged/pins.h"
#include "helper/attach.h"
#include "helper/kernel_fit.h"
#include "helper/lsm.h"
#include "programs.skel.h"

/* This folder among the pins shows that all the attached programs can find a task's scopes. */
#define WITH_SCOPES_FLAG PINS_ROOT "/%s/with_scopes"

enum {
    MAX_SCRATCHES = 64
};

/* libbpf's callback takes no context. */
static char first_complaint[256];

__attribute__((format(printf, 2, 0))) static int
note_complaint(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (level != LIBBPF_WARN)
        return 0;
    if (getenv("BPFSBX_DEBUG"))
        return vfprintf(stderr, format, arguments);
    if (!*first_complaint) {
        (void)vsnprintf(first_complaint, sizeof(first_complaint), format, arguments);
        first_complaint[strcspn(first_complaint, "\n")] = '\0';
    }
    return 0;
}

/* Until there are scopes, other processes need not pay for these hooks. */
static void choose_scope_hooks(struct programs *programs, bool are_wanted)
{
    bpf_program__set_autoload(programs->progs.socket_post_create, are_wanted);
    bpf_program__set_autoload(programs->progs.enter_container, are_wanted);
    bpf_program__set_autoload(programs->progs.capable, are_wanted);
}

static void choose_network_programs(struct programs *programs)
{
    struct bpf_program *program;
    bpf_object__for_each_program (program, programs->obj)
        bpf_program__set_autoload(program, program_is_for_cgroup(program) ||
                                               program == programs->progs.control);
}

/* NULL for a map that each set of programs has for itself. */
static const char *pin_name(const struct bpf_map *map)
{
    const char *name = bpf_map__name(map);
    if (!bpf_map__is_internal(map))
        return name;
    return text_starts_with(name, SHARED_DATA) ? name + strlen(SHARED_DATA) : NULL;
}

/* With the bpf security module inactive, its programs attach and are never called. */
static bool hooks_are_inert(const struct programs *programs)
{
    struct globals globals = {0};
    (void)map_lookup(bpf_map__fd(programs->maps.data_globals), &(__u32){0}, &globals);
    return !globals.hooks_have_run;
}

static int pin_all(struct programs *programs, int cgroup, const char *directory,
                   struct error *error)
{
    int result = 0;
    struct bpf_map *map;
    bpf_object__for_each_map (map, programs->obj)
        if (result == 0 && pin_name(map))
            result = pin_in(directory, pin_name(map), bpf_map__fd(map), error);
    if (result < 0 ||
        (result = attach_all(programs->obj, cgroup, directory, first_complaint, error)) < 0)
        return result;
    if (hooks_are_inert(programs))
        return support_explain_inert(error);

    struct loaded_programs loaded = {.control = bpf_program__fd(programs->progs.control)};
    struct control root = {.fd = cgroup,
                           .scratch_count = bpf_map__max_entries(programs->maps.scratches)};
    result = programs_control(&loaded, CONTROL_SET_ROOT, &root);
    if (result < 0)
        return error_set(error, -result, "cannot set up the programs: %s", strerror(-result));
    /* Last, since its pin is what tells a later run that the rest is in place. */
    return pin_in(directory, "control", loaded.control, error);
}

/* Removes other builds' programs that have no sandbox or scope, and any remains of this one's. */
static int clear_idle_builds(int cgroup_tree, const char *own, struct error *error)
{
    AUTO(string_list_free) string_list ids = {0};
    pins_list(cgroup_tree, &ids);
    VECTOR_FOR_EACH (id, &ids) {
        if (pins_remove(cgroup_tree, *id, error) < 0 && !strcmp(*id, own))
            return error_set(error, EBUSY, "%s; 'bpfsbx unload --force' ends what runs there",
                             error->text);
    }
    return 0;
}

static int install(struct programs *programs, const char *id, int cgroup_tree, struct error *error)
{
    int result = pins_prepare(error);
    if (result < 0 || (result = clear_idle_builds(cgroup_tree, id, error)) < 0)
        return result;
    AUTO_FREE char *directory = path_join(PINS_ROOT, id);
    AUTO_FREE char *cgroup_name = xasprintf(CGROUP_PREFIX "%s", id);
    if (mkdirat(cgroup_tree, cgroup_name, 0755) < 0)
        return error_errno(error, "cannot make the cgroup %s", cgroup_name);
    AUTO_CLOSE int cgroup = openat(cgroup_tree, cgroup_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    result = cgroup < 0 || fchmod(cgroup, 0755) < 0 || mkdir(directory, 0700) < 0
                 ? error_errno(error, "cannot make %s", directory)
                 : pin_all(programs, cgroup, directory, error);
    struct error ignored;
    if (result < 0)
        (void)pins_remove(cgroup_tree, id, &ignored);
    return result;
}

static void destroy_programs(struct programs **programs)
{
    programs__destroy(*programs);
}

static __u32 count_scratches(void)
{
    int processors = libbpf_num_possible_cpus();
    __u32 count = SCRATCH_TRIES;
    while (count < MAX_SCRATCHES && (processors <= 0 || count < (__u32)processors))
        count *= 2;
    return count;
}

static int open_programs(struct programs **out, bool with_scopes, struct error *error)
{
    libbpf_set_print(note_complaint);
    int result = open_for_kernel(out, with_scopes, first_complaint, error);
    if (result == 0)
        bpf_map__set_max_entries((*out)->maps.scratches, count_scratches());
    return result;
}

static int flag_scopes(struct error *error)
{
    AUTO_FREE char *flag = xasprintf(WITH_SCOPES_FLAG, pins_id());
    return mkdir(flag, 0700) < 0 ? error_errno(error, "cannot make %s", flag) : 0;
}

int load_programs(bool with_scopes, struct error *error)
{
    AUTO_CLOSE int cgroup_tree = cgroup_tree_open(error);
    if (cgroup_tree < 0)
        return cgroup_tree;
    if (lsm_check(error) < 0)
        return -EOPNOTSUPP;
    AUTO(destroy_programs) struct programs *programs = NULL;
    int result = open_programs(&programs, with_scopes, error);
    if (result < 0)
        return result;
    choose_scope_hooks(programs, false);
    if ((result = programs__load(programs)) < 0)
        return lsm_explain_load(-result, first_complaint, error);
    result = install(programs, pins_id(), cgroup_tree, error);
    return result == 0 && with_scopes ? flag_scopes(error) : result;
}

static int share_maps(struct programs *programs, struct error *error)
{
    struct bpf_map *map;
    bpf_object__for_each_map (map, programs->obj) {
        if (!pin_name(map))
            continue;
        AUTO_CLOSE int fd = programs_open_map(pins_id(), pin_name(map));
        if (fd < 0 || bpf_map__reuse_fd(map, fd) < 0)
            return error_errno(error, "cannot open the map %s", pin_name(map));
    }
    return 0;
}

static int replace_scopeless_programs(struct error *error)
{
    AUTO_FREE char *flag = xasprintf(WITH_SCOPES_FLAG, pins_id());
    if (access(flag, F_OK) == 0)
        return 0;
    AUTO(destroy_programs) struct programs *programs = NULL;
    if (open_programs(&programs, true, error) < 0 || share_maps(programs, error) < 0)
        return -EOPNOTSUPP;
    choose_scope_hooks(programs, false);
    int result = programs__load(programs);
    if (result < 0)
        return lsm_explain_load(-result, first_complaint, error);
    AUTO_FREE char *directory = path_join(PINS_ROOT, pins_id());
    result = attach_in_place(programs->obj, directory, first_complaint, error);
    return result < 0 ? result : flag_scopes(error);
}

static int attach_to_host(struct error *error)
{
    AUTO_FREE char *directory = xasprintf(PINS_ROOT "/%s/" HOST_PINS, pins_id());
    AUTO_FREE char *unfinished = xasprintf("%s-unfinished", directory);
    AUTO_CLOSE int root = cgroup_tree_open(error);
    AUTO(destroy_programs) struct programs *programs = NULL;
    if (root < 0 || open_programs(&programs, true, error) < 0 || share_maps(programs, error) < 0)
        return -EOPNOTSUPP;
    choose_network_programs(programs);
    choose_scope_hooks(programs, true);
    programs->rodata->is_for_host = true;
    int result = programs__load(programs);
    if (result < 0)
        return lsm_explain_load(-result, first_complaint, error);

    (void)tree_remove(AT_FDCWD, unfinished);
    result = mkdir(unfinished, 0700) < 0
                 ? error_errno(error, "cannot make %s", unfinished)
                 : attach_all(programs->obj, root, unfinished, first_complaint, error);
    if (result == 0 && rename(unfinished, directory) < 0)
        result = error_errno(error, "cannot make %s", directory);
    (void)tree_remove(AT_FDCWD, unfinished);
    return result;
}

int load_host_programs(struct error *error)
{
    int result = replace_scopeless_programs(error);
    return result < 0 ? result : attach_to_host(error);
}
