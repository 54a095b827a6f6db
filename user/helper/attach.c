#include "helper/attach.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "helper/lsm.h"

#define LINK_PIN "link_%s"
#define NEXT_PIN "next_link"

enum {
    DETACH_PAUSE_US = 2000,
    DETACH_PAUSES = 1000, /* another tool may hold a link open, and so keep it attached */
};

bool program_is_for_cgroup(const struct bpf_program *program)
{
    return text_starts_with(bpf_program__section_name(program), "cgroup");
}

static bool needs_link(const struct bpf_program *program)
{
    return bpf_program__autoload(program) && bpf_program__type(program) != BPF_PROG_TYPE_SYSCALL;
}

int pin_in(const char *directory, const char *name, int fd, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, name);
    return bpf_obj_pin(fd, path) < 0 ? error_errno(error, "cannot pin %s", path) : 0;
}

static int attach(struct bpf_program *program, int cgroup, const char *directory, const char *name,
                  const char *complaint, struct error *error)
{
    struct bpf_link *link = NULL;
    if (program_is_for_cgroup(program))
        link = bpf_program__attach_cgroup(program, cgroup);
    else if (bpf_program__type(program) == BPF_PROG_TYPE_LSM)
        link = bpf_program__attach_lsm(program);
    else
        link = bpf_program__attach(program);
    if (!link)
        return lsm_explain_load(errno, complaint, error);
    int result = pin_in(directory, name, bpf_link__fd(link), error);
    /* This closes only our descriptor. */
    bpf_link__destroy(link);
    return result;
}

int attach_all(struct bpf_object *object, int cgroup, const char *directory, const char *complaint,
               struct error *error)
{
    int result = 0;
    struct bpf_program *program;
    bpf_object__for_each_program (program, object) {
        AUTO_FREE char *name = xasprintf(LINK_PIN, bpf_program__name(program));
        if (result == 0 && needs_link(program))
            result = attach(program, cgroup, directory, name, complaint, error);
    }
    return result;
}

/*
 * Only a cgroup's link can change its program. At any other hook both programs run for a moment,
 * and either can deny the call. `detaching` gets the id of the old link, or 0.
 */
static int replace(struct bpf_program *program, const char *directory, __u32 *detaching,
                   const char *complaint, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/" LINK_PIN, directory, bpf_program__name(program));
    AUTO_CLOSE int link = bpf_obj_get(path);
    struct bpf_link_info old = {0};
    if (link < 0 || bpf_obj_get_info_by_fd(link, &old, &(__u32){sizeof(old)}) < 0)
        return error_errno(error, "cannot open %s", path);
    if (program_is_for_cgroup(program))
        return bpf_link_update(link, bpf_program__fd(program), NULL) < 0
                   ? error_errno(error, "cannot update %s", path)
                   : 0;
    AUTO_FREE char *next = path_join(directory, NEXT_PIN);
    (void)unlink(next);
    int result = attach(program, -1, directory, NEXT_PIN, complaint, error);
    if (result == 0 && rename(next, path) < 0)
        return error_errno(error, "cannot replace %s", path);
    *detaching = old.id;
    return result;
}

static bool link_exists(__u32 id)
{
    AUTO_CLOSE int link = bpf_link_get_fd_by_id(id);
    return link >= 0;
}

int attach_in_place(struct bpf_object *object, const char *directory, const char *complaint,
                    struct error *error)
{
    VECTOR(__u32) detaching = {0};
    int result = 0;
    struct bpf_program *program;
    bpf_object__for_each_program (program, object)
        if (result == 0 && needs_link(program))
            result = replace(program, directory, VECTOR_PUSH(&detaching), complaint, error);
    /* The kernel lets go of a pin's link in the background. */
    int pauses = 0;
    VECTOR_FOR_EACH (id, &detaching)
        while (result == 0 && link_exists(*id) && pauses++ < DETACH_PAUSES)
            usleep(DETACH_PAUSE_US);
    free(detaching.items);
    return result;
}
