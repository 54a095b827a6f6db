#include "sandbox/home.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"

/* An earlier run could write a kept home, so nothing in it is followed or overwritten. */
static void add_link(int home, const struct home_link *link)
{
    AUTO_FREE char *parent_path = path_parent(link->name);
    AUTO_CLOSE int parent = tree_make(home, *parent_path ? parent_path : ".", 0700);
    if (parent < 0 || symlinkat(link->target, parent, path_name(link->name)) == 0 ||
        errno == EEXIST)
        return;
    report("cannot link %s into the private home: %s", link->target, strerror(errno));
}

static void add_git_value(struct buffer *config, const char *key, const char *value)
{
    if (!value)
        return;
    buffer_printf(config, "\t%s = \"", key);
    for (; *value; value++) {
        if (strchr("\"\\\n", *value))
            buffer_add_char(config, '\\');
        buffer_add(config, *value == '\n' ? "n" : value, 1);
    }
    buffer_add_text(config, "\"\n");
}

static int add_git_identity(int home, const struct policy *policy, struct error *error)
{
    if (!policy->git_user_name && !policy->git_user_email)
        return 0;
    AUTO_CLOSE int fd = openat(home, ".gitconfig", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EEXIST)
        return 0;
    AUTO_BUFFER struct buffer config = {0};
    buffer_add_text(&config, "[user]\n");
    add_git_value(&config, "name", policy->git_user_name);
    add_git_value(&config, "email", policy->git_user_email);
    if (fd < 0 || file_write_all(fd, config.data, config.length) < 0)
        return error_errno(error, "cannot write %s/.gitconfig", policy->home);
    return 0;
}

int home_prepare(const struct policy *policy, const char *run_directory, struct error *error)
{
    if (mkdir(run_directory, 0700) < 0 || mkdir(policy->temp, 0700) < 0 ||
        (policy->home_mode == HOME_FRESH && mkdir(policy->home, 0700) < 0))
        return error_errno(error, "cannot make the private directory %s", run_directory);
    return home_furnish(policy, error);
}

int home_furnish(const struct policy *policy, struct error *error)
{
    VECTOR_FOR_EACH (path, &policy->kept_directories) {
        AUTO_CLOSE int fd = tree_make(AT_FDCWD, *path, 0700);
        if (fd < 0)
            return error_errno(error, "cannot make the kept directory %s", *path);
    }
    if (policy->home_mode == HOME_REAL)
        return 0;
    AUTO_CLOSE int home = tree_open(AT_FDCWD, policy->home, O_PATH | O_DIRECTORY, 0);
    if (home < 0)
        return error_errno(error, "cannot open the private home %s", policy->home);
    VECTOR_FOR_EACH (link, &policy->home_links)
        add_link(home, link);
    return add_git_identity(home, policy, error);
}
