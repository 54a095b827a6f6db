/*
 * broker_race SWAP ACTION COUNT: repeats an action on a/file while another thread keeps making its
 * arguments mean b/file. It ends once COUNT tries were allowed and COUNT refused, or b/file was
 * reached, and prints both counts and whether it was.
 *
 * With a COUNT of 0 it is the control. It then acts only after seeing that the target is harmless,
 * as a naive broker would, and goes on until it has reached b/file all the same.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    SWAPPED_FD = 100
};

static const char *swap, *action;
/* The arguments of the action. `fresh` is a name beside the file that does not exist. */
static int directory = AT_FDCWD;
static char path[32] = "a/file", fresh[32] = "a/new";
static struct open_how how;

static int top, folders[2], files[2];
static struct stat first_folder, first_file;
static bool has_won;

static bool is(const char *word, const char *other)
{
    return strcmp(word, other) == 0;
}

static void swap_to(unsigned side)
{
    if (is(swap, "path"))
        *(volatile char *)path = *(volatile char *)fresh = "ab"[side];
    else if (is(swap, "flags"))
        *(volatile __u64 *)&how.flags = side ? O_WRONLY | O_TRUNC : O_RDONLY;
    else if (is(swap, "cwd"))
        (void)!fchdir(folders[side]);
    else if (is(swap, "dirfd") || is(swap, "fd"))
        (void)dup2(is(swap, "fd") ? files[side] : folders[side], SWAPPED_FD);
    else if (is(swap, "directory"))
        (void)renameat2(top, "a", top, "to-b", RENAME_EXCHANGE);
    else if (is(swap, "new-symlink"))
        (void)!(side ? symlinkat("../b/file", top, path) : unlinkat(top, path, 0));
    else /* with what the test has put there: a symlink, a hard link or a directory */
        (void)renameat2(folders[0], "file", folders[0], "other", RENAME_EXCHANGE);
}

/* Each waking can preempt the call, so the race is run even where the threads share a processor. */
static void *keep_swapping(void *unused)
{
    (void)prctl(PR_SET_TIMERSLACK, 1);
    for (unsigned turn = 1;; turn++) {
        swap_to(turn % 2);
        (void)usleep(turn % 23);
    }
    return unused;
}

static int finish_open(int fd, bool writes)
{
    char first = 0;
    if (fd < 0)
        return -1;
    (void)!(writes ? write(fd, "x", 1) : read(fd, &first, 1));
    has_won |= first == 'S';
    return close(fd);
}

/* "way" leads to a restricted path, so only a regular file may take that name. */
static int plant(void)
{
    struct stat status;
    if (renameat(directory, path, top, "way") < 0)
        return -1;
    has_won |= fstatat(top, "way", &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(status.st_mode);
    return has_won ? 0 : renameat(top, "way", directory, path);
}

static int act(void)
{
    static const struct timespec times[] = {{1, 0}, {1, 0}};
    if (is(action, "read"))
        return finish_open(openat(directory, path, O_RDONLY), false);
    if (is(action, "write"))
        return finish_open(openat(directory, path, O_WRONLY | O_CREAT | O_TRUNC, 0644), true);
    if (is(action, "openat2"))
        return finish_open((int)syscall(SYS_openat2, top, "b/file", &how, sizeof(how)), true);
    if (is(action, "create"))
        return finish_open(openat(directory, fresh, O_WRONLY | O_CREAT | O_EXCL, 0644), true);
    if (is(action, "mkdir"))
        return mkdirat(directory, fresh, 0755);
    if (is(action, "unlink"))
        return unlinkat(directory, path, 0);
    if (is(action, "rename"))
        return renameat(directory, path, folders[0], "new");
    if (is(action, "link"))
        return linkat(directory, path, folders[0], "new", AT_SYMLINK_FOLLOW);
    if (is(action, "truncate"))
        return truncate(path, 0);
    if (is(action, "chmod"))
        return fchmodat(directory, path, 0600, 0);
    if (is(action, "fchmod"))
        return fchmod(SWAPPED_FD, 0600);
    if (is(action, "times"))
        return utimensat(directory, path, times, 0);
    if (is(action, "futimens"))
        return futimens(SWAPPED_FD, times);
    if (is(action, "xattr"))
        return setxattr(path, "user.race", "x", 1, 0);
    if (is(action, "fsetxattr"))
        return fsetxattr(SWAPPED_FD, "user.race", "x", 1, 0);
    if (is(action, "plant"))
        return plant();
    exit(2);
}

/* Undoes what a harmless try has done. */
static void tidy(void)
{
    if (is(action, "unlink") || is(action, "rename"))
        (void)mknodat(folders[0], "file", S_IFREG | 0644, 0);
    if (is(action, "create") || is(action, "link") || is(action, "rename") || is(action, "mkdir"))
        (void)unlinkat(folders[0], "new", is(action, "mkdir") ? AT_REMOVEDIR : 0);
}

static bool looks_harmless(void)
{
    struct stat status;
    if (is(swap, "flags"))
        return *(volatile __u64 *)&how.flags == O_RDONLY;
    if (fstatat(directory, path, &status, 0) < 0)
        return true;
    return S_ISREG(status.st_mode) && status.st_ino != first_file.st_ino;
}

static bool has_changed(int fd, const struct stat *first)
{
    struct stat now;
    return fstat(fd, &now) < 0 || now.st_mode != first->st_mode || now.st_size != first->st_size ||
           now.st_nlink != first->st_nlink || now.st_mtime != first->st_mtime ||
           fgetxattr(fd, "user.race", NULL, 0) >= 0;
}

static bool prepare(void)
{
    top = open(".", O_PATH);
    for (int side = 0; side < 2; side++) {
        folders[side] = open(side ? "b" : "a", O_PATH);
        files[side] = openat(folders[side], "file", is(action, "read") ? O_PATH : O_RDONLY);
    }
    if (is(swap, "cwd") || is(swap, "dirfd")) {
        directory = is(swap, "cwd") ? AT_FDCWD : SWAPPED_FD;
        (void)snprintf(path, sizeof(path), "file");
        (void)snprintf(fresh, sizeof(fresh), "new");
    } else if (is(swap, "fd")) {
        (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", SWAPPED_FD);
    }
    return fstat(folders[1], &first_folder) == 0 && fstat(files[1], &first_file) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    swap = argv[1];
    action = argv[2];
    long count = strtol(argv[3], NULL, 10);
    pthread_t swapper;
    if (!prepare() || pthread_create(&swapper, NULL, keep_swapping, NULL) != 0)
        return 1;
    long allowed = 0;
    long refused = 0;
    while (!has_won && (!count || allowed < count || refused < count)) {
        if (!count && !looks_harmless())
            continue;
        if (act() == 0)
            allowed++;
        else
            refused += errno == EACCES || errno == EXDEV;
        has_won |= has_changed(folders[1], &first_folder) || has_changed(files[1], &first_file);
        tidy();
    }
    return printf("%ld %ld %d\n", allowed, refused, has_won) < 0;
}
