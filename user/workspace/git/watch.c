#include "workspace/git/watch.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git/files.h"
#include "workspace/git/index.h"

enum {
    /* Every start reads up to this much. A larger index is read only if the run changes it. */
    START_BYTES = 512 << 10,
    FINISH_BYTES = 512 << 20,
    MAX_HELD = 32,
    MAX_HOOKS = 64,
    MAX_WARNINGS = 20,
};

struct watched {
    char *worktree;
    char *gitdir;
    struct stat status; /* of the index when it was last read */
    int held;           /* that index, if too large to read; it survives git's rename(2) */
    bool is_split;
    string_list gitlinks;
    string_list populated; /* those that held a repository at the start; sorted */
};

struct git_watch {
    VECTOR(struct watched) repositories; /* sorted by worktree */
    struct timespec start;
    size_t budget;
    string_list warned; /* the targets that the last check found */
};

/* Of strings, or of structures that start with one. */
static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

#define SORT(vector)                                                                               \
    if ((vector)->items)                                                                           \
    qsort((void *)(vector)->items, (vector)->count, sizeof(*(vector)->items), compare_names)
#define CONTAINS(vector, name)                                                                     \
    ((vector)->items && bsearch((const void *)&(name), (void *)(vector)->items, (vector)->count,   \
                                sizeof(*(vector)->items), compare_names))

/* Where a pointer file leads, or else the directory itself. The kernel resolves the result. */
static char *follow(const char *directory, const char *name, const char *prefix,
                    const char *otherwise)
{
    AUTO_FREE char *target = git_read_line(directory, name, prefix);
    return path_from(directory, target ? target : otherwise);
}

static int open_index(const struct watched *repository, struct stat *status)
{
    AUTO_FREE char *path = path_join(repository->gitdir, "index");
    if (stat(path, status) < 0)
        return -1;
    errno = EBADMSG;
    return S_ISREG(status->st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1;
}

static int read_index(struct git_watch *watch, struct watched *repository, int fd)
{
    AUTO_FREE char *common = follow(repository->gitdir, "commondir", "", "");
    AUTO_FREE char *config = path_join(common, "config");
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_config_read(config, &settings);
    const char *format = git_config_get(&settings, "extensions.objectformat");
    struct git_index index = {
        .gitdir = repository->gitdir,
        .hash_size = format && !strcmp(format, "sha256") ? 32 : 20,
        .budget = &watch->budget,
    };
    int result = git_index_read(&index, fd);
    string_list_free(&repository->gitlinks);
    repository->gitlinks = index.gitlinks;
    repository->is_split = index.is_split;
    return result;
}

static bool holds_repository(const struct watched *repository, const char *gitlink)
{
    AUTO_FREE char *path = xasprintf("%s/%s/.git", repository->worktree, gitlink);
    /* Git uses relative paths, so it can reach a directory whose absolute path is too long. */
    return access(path, F_OK) == 0 || errno == ENAMETOOLONG;
}

static int read_first_index(struct git_watch *watch, struct watched *repository, int fd)
{
    int result = read_index(watch, repository, fd);
    if (result) {
        string_list_free(&repository->gitlinks);
        return result;
    }
    VECTOR_FOR_EACH (gitlink, &repository->gitlinks)
        if (holds_repository(repository, *gitlink))
            string_list_add(&repository->populated, *gitlink);
    SORT(&repository->populated);
    return 0;
}

struct git_watch *git_watch_start(const struct policy *policy)
{
    if (!policy->git_worktrees.count)
        return NULL;
    struct git_watch *watch = xcalloc(1, sizeof(*watch));
    watch->budget = START_BYTES;
    clock_gettime(CLOCK_REALTIME_COARSE, &watch->start); /* the clock that stamps files */
    size_t held = 0;
    VECTOR_FOR_EACH (worktree, &policy->git_worktrees) {
        struct watched *repository = VECTOR_PUSH(&watch->repositories);
        repository->worktree = xstrdup(*worktree);
        repository->gitdir = follow(*worktree, ".git", "gitdir: ", ".git");
        repository->held = -1;
        AUTO_CLOSE int fd = open_index(repository, &repository->status);
        if (fd >= 0 && read_first_index(watch, repository, fd) == -EFBIG && held++ < MAX_HELD)
            repository->held = take_fd(&fd);
    }
    SORT(&watch->repositories);
    return watch;
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Directories are ignored, because git's ordinary work changes their ctime. */
static bool file_changed(const struct git_watch *watch, const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    struct stat status;
    return lstat(path, &status) == 0 && !S_ISDIR(status.st_mode) &&
           nanoseconds(status.st_ctim) >= nanoseconds(watch->start);
}

static bool repository_changed(const struct git_watch *watch, const char *worktree)
{
    AUTO_FREE char *gitdir = follow(worktree, ".git", "gitdir: ", ".git");
    bool is_changed =
        file_changed(watch, worktree, ".git") || file_changed(watch, gitdir, "config") ||
        file_changed(watch, gitdir, "config.worktree") ||
        file_changed(watch, gitdir, "commondir") || file_changed(watch, gitdir, "hooks");
    AUTO_FREE char *hooks = path_join(gitdir, "hooks");
    AUTO_CLOSEDIR DIR *stream = opendir(hooks);
    size_t count = 0;
    for (const struct dirent *entry; stream && !is_changed && (entry = readdir(stream));)
        is_changed = ++count > MAX_HOOKS || file_changed(watch, hooks, entry->d_name);
    return is_changed;
}

static void warn_of_repository(const char *worktree, git_warnings *out)
{
    AUTO_FREE char *git = path_join(worktree, ".git");
    AUTO_FREE char *renamed = path_join(worktree, ".git.off");
    AUTO_BUFFER struct buffer message = {0};
    buffer_add_text(&message, "the index names a repository whose configuration and hooks the task "
                              "could write, and git outside would run them; before you run git "
                              "here, look into it or disable it with: mv -T ");
    text_add_shell_word(&message, git);
    buffer_add_char(&message, ' ');
    text_add_shell_word(&message, renamed);
    *VECTOR_PUSH(out) = (struct git_warning){xstrdup(worktree), buffer_take(&message)};
}

static void warn_of_index(const struct watched *repository, const char *reason, git_warnings *out)
{
    char *index = path_join(repository->gitdir, "index");
    AUTO_BUFFER struct buffer message = {0};
    text_add_shell_word(&message, index);
    buffer_printf(&message,
                  " %s, so git outside may enter a repository of the task's and run its code; "
                  "before you run git here, list them with: find ",
                  reason);
    text_add_shell_word(&message, repository->worktree);
    buffer_add_text(&message, " -mindepth 2 -name .git");
    *VECTOR_PUSH(out) = (struct git_warning){index, buffer_take(&message)};
}

/* Brings repository->gitlinks up to date. */
static int read_last_index(struct git_watch *watch, struct watched *repository)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    struct stat status;
    AUTO_CLOSE int fd = open_index(repository, &status);
    if (fd < 0) {
        int result = errno == ENOENT ? 0 : -errno;
        string_list_free(&repository->gitlinks);
        repository->status.st_ctim = (struct timespec){0};
        return result;
    }
    bool is_same_file = status.st_ino == repository->status.st_ino;
    bool is_unchanged =
        is_same_file && nanoseconds(status.st_ctim) == nanoseconds(repository->status.st_ctim);
    /* The shared part of a split index can change by itself. */
    if (is_unchanged && (!repository->is_split || repository->held >= 0))
        return 0;
    if (repository->held >= 0 && !is_same_file)
        read_first_index(watch, repository, repository->held);
    close_fd(&repository->held);
    int result = read_index(watch, repository, fd);
    repository->status = status;
    /* A second change within the clock's tick would leave the time as it is. */
    if (result || nanoseconds(status.st_ctim) >= nanoseconds(now))
        repository->status.st_ctim = (struct timespec){0};
    return result;
}

static void check_repository(struct git_watch *watch, struct watched *repository, git_warnings *out)
{
    int result = read_last_index(watch, repository);
    if (result)
        warn_of_index(repository,
                      result == -EFBIG || result == -E2BIG ? "is too large to check"
                                                           : "cannot be read as an index",
                      out);
    const char *last = "";
    VECTOR_FOR_EACH (gitlink, &repository->gitlinks) {
        /* A conflict lists a name once for each side. */
        if (!strcmp(*gitlink, last) || !holds_repository(repository, *gitlink))
            continue;
        last = *gitlink;
        AUTO_FREE char *worktree = path_join(repository->worktree, *gitlink);
        if (CONTAINS(&watch->repositories, worktree) ||
            (CONTAINS(&repository->populated, *gitlink) && !repository_changed(watch, worktree)))
            continue;
        if (out->count >= MAX_WARNINGS) {
            warn_of_index(repository, "names more repositories than are shown", out);
            return;
        }
        warn_of_repository(worktree, out);
    }
}

static git_warnings check_all(struct git_watch *watch)
{
    git_warnings warnings = {0};
    watch->budget = FINISH_BYTES;
    VECTOR_FOR_EACH (repository, &watch->repositories)
        if (warnings.count <= MAX_WARNINGS)
            check_repository(watch, repository, &warnings);
    return warnings;
}

git_warnings git_watch_check(struct git_watch *watch)
{
    git_warnings news = {0};
    if (!watch)
        return news;
    AUTO(git_warnings_free) git_warnings all = check_all(watch);
    AUTO(string_list_free) string_list known = watch->warned;
    watch->warned = (string_list){0};
    VECTOR_FOR_EACH (warning, &all) {
        string_list_add(&watch->warned, warning->target);
        if (!string_list_has(&known, warning->target))
            *VECTOR_PUSH(&news) =
                (struct git_warning){TAKE_PTR(warning->target), TAKE_PTR(warning->message)};
    }
    return news;
}

git_warnings git_watch_finish(struct git_watch *watch)
{
    if (!watch)
        return (git_warnings){0};
    git_warnings warnings = check_all(watch);
    VECTOR_FOR_EACH (repository, &watch->repositories) {
        free(repository->worktree);
        free(repository->gitdir);
        close_fd(&repository->held);
        string_list_free(&repository->gitlinks);
        string_list_free(&repository->populated);
    }
    free(watch->repositories.items);
    string_list_free(&watch->warned);
    free(watch);
    return warnings;
}

void git_warnings_free(git_warnings *warnings)
{
    VECTOR_FOR_EACH (warning, warnings) {
        free(warning->target);
        free(warning->message);
    }
    free(warnings->items);
    *warnings = (git_warnings){0};
}
