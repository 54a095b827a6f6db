/* What the user's own git configuration means for a sandbox. */
#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/draft.h"
#include "policy/git_files.h"

enum {
    MAX_USER_FILES = 32,
};

/* Only gitdir conditions are understood, which is how people choose an address for work. */
static bool condition_holds(const struct draft *draft, const char *condition)
{
    if (!*condition)
        return true;
    bool ignores_case = text_starts_with(condition, "gitdir/i:");
    if (!ignores_case && !text_starts_with(condition, "gitdir:"))
        return false;
    const char *written = strchr(condition, ':') + 1;
    AUTO_FREE char *start = git_config_path(written, "*", draft->policy.real_home);
    if (!start)
        return false;
    AUTO_FREE char *glob = xasprintf("%s%s", start, text_ends_with(written, "/") ? "*" : "");
    AUTO_FREE char *gitdir = path_join(draft->policy.workspace, ".git");
    return fnmatch(glob, gitdir, ignores_case ? FNM_CASEFOLD : 0) == 0;
}

static char **slot_of(struct draft *draft, const struct git_setting *setting)
{
    if (*setting->subsection)
        return NULL;
    if (!strcmp(setting->key, "user.name"))
        return &draft->policy.git_user_name;
    if (!strcmp(setting->key, "user.email"))
        return &draft->policy.git_user_email;
    return !strcmp(setting->key, "core.hookspath") ? &draft->global_hooks_path : NULL;
}

static void read_user_file(struct draft *draft, const char *directory, const char *name,
                           int *files_left)
{
    AUTO_FREE char *path = git_config_path(name, directory, draft->policy.real_home);
    if (!path || (*files_left)-- <= 0)
        return;
    AUTO_FREE char *parent = path_parent(path);
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_config_read(path, &settings);
    VECTOR_FOR_EACH (setting, &settings) {
        char **slot = slot_of(draft, setting);
        if (slot) {
            free(*slot);
            *slot = xstrdup(setting->value);
        } else if (git_setting_is_include(setting) && condition_holds(draft, setting->subsection)) {
            read_user_file(draft, parent, setting->value, files_left);
        }
    }
}

static bool home_shows_own_config(const struct policy *policy)
{
    VECTOR_FOR_EACH (link, &policy->home_links)
        if (!strcmp(link->name, ".gitconfig"))
            return true;
    return false;
}

void git_read_user_config(struct draft *draft)
{
    int files_left = MAX_USER_FILES;
    const char *config_home = home_directory_variable(draft, "XDG_CONFIG_HOME");
    read_user_file(draft, config_home, config_home ? "git/config" : "~/.config/git/config",
                   &files_left);
    read_user_file(draft, NULL, "~/.gitconfig", &files_left);
    /* Writing the private .gitconfig would then go through the link, to the real one. */
    if (home_shows_own_config(&draft->policy)) {
        free(TAKE_PTR(draft->policy.git_user_name));
        free(TAKE_PTR(draft->policy.git_user_email));
    }
}
