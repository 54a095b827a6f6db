#include <string.h>

#include "base/cleanup.h"
#include "cli/command.h"
#include "engine/bpf/support.h"
#include "engine/privileged/pins.h"
#include "engine/privileged/resources.h"

static const char help[] =
    "Usage: bpfsbx unload [--force]\n\n"
    "Removes the pinned programs and their maps. The next sandbox loads them again.\n"
    "Refuses while anything is enforced. Needs root.\n\n"
    "  --force  Kill the running sandboxes, and lift the host scopes\n\n"
    "Example:\n"
    "  sudo bpfsbx unload\n";

static void clear_abandoned(int cgroup_tree)
{
    struct loaded_programs programs;
    if (!programs_open_loaded(&programs, cgroup_tree))
        return;
    resources_clear_abandoned(&programs);
    programs_close(&programs);
}

static int unload(bool force, struct error *error)
{
    if (geteuid() != 0)
        return error_set(error, EPERM, "unload needs root; run 'sudo bpfsbx unload'");
    AUTO_CLOSE int cgroup_tree = cgroup_tree_open(error);
    AUTO_CLOSE int lock = cgroup_tree < 0 ? -1 : pins_lock(error);
    if (lock < 0)
        return -1;
    support_forget_failure();
    clear_abandoned(cgroup_tree);

    AUTO(string_list_free) string_list ids = {0};
    pins_list(cgroup_tree, &ids);
    VECTOR_FOR_EACH (id, &ids) {
        /* A task must never outlive its hooks. */
        AUTO_FREE char *cgroup = xasprintf(CGROUP_PREFIX "%s", *id);
        if (force && cgroup_destroy(cgroup_tree, cgroup) == 0)
            pins_drop_scopes(*id);
        int result = pins_remove(cgroup_tree, *id, error);
        if (result == -EBUSY)
            return error_set(error, EBUSY,
                             "sandboxes or host scopes are in force; end them, or give --force");
        if (result < 0)
            return result;
    }
    (void)rmdir(PINS_ROOT);
    return 0;
}

static int run_unload(int argc, char **argv)
{
    enum command_words words = command_read_switch(argc, argv, "--force", help);
    if (words == WORDS_HELP || words == WORDS_WRONG)
        return words == WORDS_HELP ? 0 : EXIT_REFUSED;
    struct error error;
    if (unload(words == WORDS_SWITCH, &error) == 0)
        return 0;
    report("%s", error.text);
    return EXIT_REFUSED;
}

const struct command command_unload = {
    .name = "unload",
    .summary = "Remove the pinned programs",
    .run = run_unload,
};
