#include "engine/landlock/private_temp.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/tree.h"
#include "engine/landlock/bind_mount.h"
#include "engine/landlock/coverage.h"

enum {
    PASSAGE_MODE = 0111 /* of a directory that only leads to a grant */
};

#define CARRIED_EFFECTS (FILE_READ | FILE_WRITE)

string_list private_temp_directories(const struct policy *policy)
{
    string_list directories = {0};
    /* The other two shared directories are file systems of their own kinds. */
    VECTOR_FOR_EACH (rule, &policy->files)
        if ((rule->effects & FILE_SHARED) && strcmp(rule->pattern.path, "/dev/pts") != 0 &&
            strcmp(rule->pattern.path, "/dev/mqueue") != 0)
            string_list_add(&directories, rule->pattern.path);
    return directories;
}

static bool needs_mount(const struct policy *policy, const struct file_rule *rule)
{
    uint32_t needed = rule->effects & FILE_CONNECT ? FILE_READ : rule->effects & CARRIED_EFFECTS;
    return needed & ~coverage_granted_above(policy, rule);
}

/* A file that is a mount point cannot be replaced, and a socket's owner may make it anew. */
static bool can_be_mounted(const struct file_rule *rule)
{
    struct stat status;
    return !rule->pattern.name && (rule->effects & FILE_READ) &&
           lstat(rule->pattern.path, &status) == 0 &&
           (S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && !(rule->effects & FILE_WRITE)));
}

bool private_temp_breaks(const struct policy *policy, const string_list *directories,
                         const struct file_rule *rule)
{
    if (!(rule->effects & (CARRIED_EFFECTS | FILE_CONNECT)))
        return false;
    VECTOR_FOR_EACH (directory, directories)
        if (coverage_overlaps(&(struct path_pattern){.path = *directory}, &rule->pattern))
            return path_covers(rule->pattern.path, *directory) ||
                   (needs_mount(policy, rule) && !can_be_mounted(rule));
    return false;
}

static int make_place(int top, const char *below, bool is_directory)
{
    if (is_directory)
        return tree_make(top, below, PASSAGE_MODE);
    AUTO_FREE char *above = path_parent(below);
    AUTO_CLOSE int parent = tree_make(top, *above ? above : ".", PASSAGE_MODE);
    if (parent < 0 || (mknodat(parent, path_name(below), S_IFREG, 0) < 0 && errno != EEXIST))
        return -1;
    return tree_open(parent, path_name(below), O_PATH, 0);
}

/* As the user, or a passage could lead through a directory that is closed to them. */
static int open_source(int host, const char *below, const struct account *user)
{
    struct error ignored;
    int source = account_assume(user, &ignored) < 0 ? -1 : tree_open(host, below, O_PATH, 0);
    account_resume(user);
    return source;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Sorted, so that each comes after those above it. */
static string_list find_grants(const struct policy *policy, const char *directory)
{
    string_list paths = {0};
    VECTOR_FOR_EACH (rule, &policy->files) {
        const char *below = path_below(directory, rule->pattern.path);
        if (below && *below && needs_mount(policy, rule) && can_be_mounted(rule))
            string_list_add(&paths, rule->pattern.path);
    }
    if (paths.items)
        qsort(paths.items, paths.count, sizeof(*paths.items), compare_paths);
    return paths;
}

/* Landlock's rights on a private directory reach all within it, so a mount must hold them back. */
static int carry_over(int source, int own, const char *below, bool is_writable)
{
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0)
        return -1;
    AUTO_CLOSE int place = make_place(own, below, S_ISDIR(status.st_mode));
    return place < 0 ? -1 : bind_mount(source, "", place, !is_writable);
}

/* A temporary directory as the host has it, and the one that covers it. */
struct temp_directory {
    const char *path;
    int host;
    int own;
};

static int carry_grants_over(const struct policy *policy, const struct account *user,
                             const struct temp_directory *temp, const string_list *grants,
                             struct error *error)
{
    for (size_t i = 0; i < grants->count; i++) {
        const char *path = grants->items[i];
        if (i && !strcmp(path, grants->items[i - 1]))
            continue;
        const char *below = path_below(temp->path, path);
        AUTO_CLOSE int source = open_source(temp->host, below, user);
        if (carry_over(source, temp->own, below, coverage_granted_at(policy, path) & FILE_WRITE) <
            0)
            return error_errno(error, "cannot mount %s", path);
    }
    return 0;
}

static int make_private(const struct policy *policy, const struct account *user, int store,
                        const char *directory, const char *current, struct error *error)
{
    AUTO_CLOSE int host = tree_open(AT_FDCWD, directory, O_PATH | O_DIRECTORY, 0);
    if (host < 0)
        return errno == ENOENT ? 0 : error_errno(error, "cannot open %s", directory);
    /* Before the mount hides them. */
    AUTO(string_list_free) string_list grants = find_grants(policy, directory);
    AUTO_CLOSE int made = tree_make(store, directory + 1, 01777);
    if (made < 0 || bind_mount(made, "", host, false) < 0)
        return error_errno(error, "cannot make a private %s", directory);
    AUTO_CLOSE int own = tree_open(AT_FDCWD, directory, O_PATH | O_DIRECTORY, 0);
    int result = carry_grants_over(policy, user, &(struct temp_directory){directory, host, own},
                                   &grants, error);
    const char *below = path_below(directory, current);
    if (result < 0 || !below)
        return result;
    AUTO_CLOSE int start = tree_make(own, *below ? below : ".", PASSAGE_MODE);
    return start < 0 || fchdir(start) < 0 ? error_errno(error, "cannot enter %s", current) : 0;
}

int private_temp_mount(const struct policy *policy, const struct account *user, int store,
                       struct error *error)
{
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current)
        return error_errno(error, "cannot find the current directory");
    mode_t mask = umask(0);
    int result = 0;
    AUTO(string_list_free) string_list directories = private_temp_directories(policy);
    VECTOR_FOR_EACH (directory, &directories)
        if (result == 0)
            result = make_private(policy, user, store, *directory, current, error);
    (void)umask(mask);
    return result;
}
