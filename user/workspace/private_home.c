#include "workspace/private_home.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/tree.h"
#include "workspace/private_home_files.h"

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

static int make_kept_directories(const struct policy *policy, struct error *error)
{
    VECTOR_FOR_EACH (path, &policy->kept_directories) {
        AUTO_CLOSE int fd = tree_make(AT_FDCWD, *path, 0700);
        if (fd >= 0)
            continue;
        int code = errno;
        AUTO_FREE char *root = path_parent(*path);
        if (code == EACCES)
            return error_set(error, code,
                             "cannot make the kept directory %s: %s. Inside a host scope or "
                             "another sandbox, make %s and add it to that policy's files.write",
                             *path, strerror(code), root);
        return error_set(error, code, "cannot make the kept directory %s: %s", *path,
                         strerror(code));
    }
    return 0;
}

static int add_links(const struct policy *policy, struct error *error)
{
    if (!policy->home_links.count)
        return 0;
    AUTO_CLOSE int home = tree_open(AT_FDCWD, policy->home, O_PATH | O_DIRECTORY, 0);
    if (home < 0)
        return error_errno(error, "cannot open the private home %s", policy->home);
    VECTOR_FOR_EACH (link, &policy->home_links)
        add_link(home, link);
    return 0;
}

int home_prepare(const struct policy *policy, const char *run_directory, struct error *error)
{
    if (mkdir(run_directory, 0700) < 0 || mkdir(policy->temp, 0700) < 0 ||
        (policy->home_mode == HOME_FRESH && mkdir(policy->home, 0700) < 0))
        return error_errno(error, "cannot make the private directory %s", run_directory);
    int result = make_kept_directories(policy, error);
    if (result)
        return result;
    /* This removes an earlier run's copy of a file that is now granted, so that its link fits. */
    home_files_write(policy);
    return add_links(policy, error);
}

int home_populate(const struct policy *policy, struct error *error)
{
    int result = make_kept_directories(policy, error);
    return result ? result : add_links(policy, error);
}
