/*
 * file_verdicts BPFSBX DIRECTORY SEED ROUNDS OPERATIONS ENGINE FLAG: makes random trees, policies
 * and operations, and checks that the engine's verdict on each is the evaluator's. FLAG is one more
 * for exec. It runs itself in the sandbox, as "file_verdicts perform", to carry the operations out.
 */
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "policy/file_verdict.h"
#include "workspace/load.h"

enum action {
    READ,
    WRITE,
    TRUNCATE,
    CHMOD,
    TIMES,
    CREATE,
    MKDIR,
    SYMLINK,
    REMOVE,
    RENAME,
    EXCHANGE,
    LINK,
    ACTION_COUNT
};

struct operation {
    enum action action;
    char path[512];
    char other[512];
};

struct round {
    const char *top;
    bool has_landlock;
    struct policy policy;
    int to_task;
    int from_task;
};

static const char *const names[] = {
    "a", "b", "c", ".env", "x.pem", "key1", "deps", "a-name-that-is-too-long-to-be-inline.pem"};
static const char *const globs[] = {"*.pem", "key*", "*", "*e*", "a*m", "*1"};
static string_list entries;
static unsigned long totals[3]; /* allowed, EACCES, EXDEV */

static size_t below(size_t bound)
{
    return (size_t)lrand48() % bound;
}

#define ANY(array) ((array)[below(ARRAY_SIZE(array))])

static int perform(const struct operation *operation)
{
    const char *path = operation->path;
    struct stat status = {0};
    switch (operation->action) {
    case READ:
    case WRITE:
    case CREATE: {
        int flags[] = {
            [READ] = O_RDONLY, [WRITE] = O_WRONLY, [CREATE] = O_WRONLY | O_CREAT | O_EXCL};
        int fd = open(path, flags[operation->action], 0644);
        return fd < 0 ? fd : close(fd);
    }
    case TRUNCATE:
        return truncate(path, 1);
    case CHMOD:
        return stat(path, &status) < 0 ? -1 : chmod(path, status.st_mode ^ S_IWGRP);
    case TIMES:
        return utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0);
    case MKDIR:
        return mkdir(path, 0755);
    case SYMLINK:
        return symlink("nowhere", path);
    case REMOVE:
        return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) ? rmdir(path) : unlink(path);
    case LINK:
        return link(path, operation->other);
    default:
        return renameat2(AT_FDCWD, path, AT_FDCWD, operation->other,
                         operation->action == EXCHANGE ? RENAME_EXCHANGE : 0);
    }
}

static int serve(void)
{
    struct operation operation;
    while (read(STDIN_FILENO, &operation, sizeof(operation)) == sizeof(operation)) {
        int result = perform(&operation) < 0 ? errno : 0;
        if (file_write_all(STDOUT_FILENO, &result, sizeof(result)) < 0)
            return 1;
    }
    return 0;
}

static char *random_path(const char *top, size_t depth)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/%s", top, below(3) ? "work" : "away");
    while (depth--)
        buffer_printf(&path, "/%s", below(2) ? names[below(3)] : ANY(names));
    return buffer_take(&path);
}

static void add_pattern(struct buffer *text, const char *top)
{
    size_t form = below(5);
    AUTO_FREE char *path = random_path(top, below(3) + (form > 2));
    if (form > 2)
        buffer_printf(text, "\"%s\"", path);
    else
        buffer_printf(text, "\"%s/%s%s\"", path, form ? "**/" : "",
                      form == 2 ? ANY(names) : ANY(globs));
}

static void write_policy(const char *top, const char *file)
{
    static const char *const keys[] = {"read", "write", "deny-write", "deny"};
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "version: 1\nfiles:\n");
    for (size_t key = 0; key < ARRAY_SIZE(keys); key++) {
        buffer_printf(&text, "  %s: [", keys[key]);
        for (size_t count = below(4); count; count--) {
            bool has_except = key >= 2 && !below(3);
            buffer_add_text(&text, has_except ? "{path: " : "");
            add_pattern(&text, top);
            if (has_except) {
                buffer_add_text(&text, ", except: ");
                add_pattern(&text, top);
            }
            buffer_add_text(&text, has_except ? "}, " : ", ");
        }
        buffer_add_text(&text, "]\n");
    }
    AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    (void)file_write_all(fd, text.data, text.length);
}

/* Landlock's rule stays with the inode, which is the landlock engine's gap replaced-grants. */
static bool holds_landlock_rule(const struct round *round, const char *path)
{
    VECTOR_FOR_EACH (rule, &round->policy.files)
        if (round->has_landlock && rule->effects & FILE_READ &&
            path_covers(path, rule->pattern.path))
            return true;
    return false;
}

/* What the host does, before the sandbox starts and while it runs. */
static void grow_tree(const struct round *round)
{
    AUTO_FREE char *path = random_path(round->top, 1 + below(4));
    AUTO_FREE char *parent = path_parent(path);
    if (!below(8) && !holds_landlock_rule(round, path))
        (void)tree_remove(AT_FDCWD, path);
    AUTO_CLOSE int directory = tree_make(AT_FDCWD, parent, 0755);
    if (below(2))
        (void)mkdirat(directory, path_name(path), 0755);
    else
        (void)mknodat(directory, path_name(path), S_IFREG | 0644, 0);
}

static int note_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    if (place->level >= 1 && strlen(path) < 400)
        string_list_add(&entries, path);
    return 0;
}

static void list_entries(const char *top)
{
    string_list_free(&entries);
    (void)nftw(top, note_entry, 16, FTW_PHYS);
}

static bool describe(const char *path, struct file_facts *facts)
{
    struct stat status;
    *facts = (struct file_facts){.path = path};
    if (lstat(path, &status) < 0)
        return false;
    if (!S_ISREG(status.st_mode))
        facts->type = S_ISDIR(status.st_mode) ? FILE_TYPE_DIRECTORY : FILE_TYPE_SYMLINK;
    return true;
}

/* Gives whether it found a name in an existing directory. */
static bool pick_name(char *path, size_t size)
{
    const char *directory = entries.items[below(entries.count)];
    struct file_facts facts;
    (void)snprintf(path, size, "%s/%s", directory, ANY(names));
    return describe(directory, &facts) && facts.type == FILE_TYPE_DIRECTORY;
}

static int expect_move(const struct policy *policy, const struct operation *operation,
                       const struct file_facts *from)
{
    struct file_facts old;
    bool is_taken = describe(operation->other, &old);
    struct file_facts to = {.path = operation->other, .type = from->type};
    if (path_covers(from->path, to.path) || path_covers(to.path, from->path))
        return -1;
    if (operation->action == LINK)
        return is_taken || from->type == FILE_TYPE_DIRECTORY
                   ? -1
                   : file_check_link(policy, from, &to).error;
    int forward = file_check_rename(policy, from, &to).error;
    if (operation->action == RENAME || !is_taken)
        return operation->action == RENAME ? forward : -1;
    to = (struct file_facts){.path = from->path, .type = old.type};
    int backward = file_check_rename(policy, &old, &to).error;
    return forward == EACCES || !backward ? forward : backward;
}

/* The evaluator's errno, or -1 for an operation that would fail before any hook saw it. */
static int choose(const struct policy *policy, struct operation *operation)
{
    static const enum file_op ops[] = {
        [READ] = FILE_OP_READ,  [WRITE] = FILE_OP_WRITE, [TRUNCATE] = FILE_OP_WRITE,
        [CHMOD] = FILE_OP_ATTR, [TIMES] = FILE_OP_ATTR,  [REMOVE] = FILE_OP_REMOVE};
    enum action action = operation->action = (enum action)below(ACTION_COUNT);
    struct file_facts facts;
    if (action >= CREATE && action <= SYMLINK) {
        if (!pick_name(operation->path, sizeof(operation->path)) ||
            describe(operation->path, &facts))
            return -1;
        if (action != CREATE)
            facts.type = action == MKDIR ? FILE_TYPE_DIRECTORY : FILE_TYPE_SYMLINK;
        return file_check(policy, FILE_OP_CREATE, &facts).error;
    }
    (void)snprintf(operation->path, sizeof(operation->path), "%s",
                   entries.items[below(entries.count)]);
    if (!describe(operation->path, &facts))
        return -1;
    if (action >= RENAME)
        return pick_name(operation->other, sizeof(operation->other))
                   ? expect_move(policy, operation, &facts)
                   : -1;
    if ((facts.type == FILE_TYPE_SYMLINK && action != REMOVE) ||
        (facts.type == FILE_TYPE_DIRECTORY && ops[action] == FILE_OP_WRITE))
        return -1;
    return file_check(policy, ops[action], &facts).error;
}

static bool agree(const struct round *round, long count)
{
    for (long done = 0; done < count;) {
        if (!below(40) || !entries.count) {
            grow_tree(round);
            list_entries(round->top);
        }
        struct operation operation = {0};
        int expected = choose(&round->policy, &operation);
        int actual = -1;
        /* Landlock has no rule above the workspace, so the gap covers the task's rmdir too. */
        if (expected < 0 || (round->has_landlock && operation.action == REMOVE &&
                             !strcmp(operation.path, round->policy.workspace)))
            continue;
        if (file_write_all(round->to_task, &operation, sizeof(operation)) == 0)
            (void)!read(round->from_task, &actual, sizeof(actual));
        if ((actual == EACCES || actual == EXDEV || actual < 0 ? actual : 0) != expected) {
            printf("action %d on %s %s: the evaluator says %d, the engine %d\n", operation.action,
                   operation.path, operation.other, expected, actual);
            return false;
        }
        totals[(expected != 0) + (expected == EXDEV)]++;
        done++;
    }
    return true;
}

static pid_t start_task(struct round *round, char *const *command)
{
    int down[2];
    int up[2];
    if (pipe2(down, O_CLOEXEC) < 0 || pipe2(up, O_CLOEXEC) < 0)
        abort();
    pid_t pid = fork();
    if (pid == 0 && dup2(down[0], STDIN_FILENO) >= 0 && dup2(up[1], STDOUT_FILENO) >= 0)
        execv(command[0], command);
    if (pid <= 0)
        abort();
    close(down[0]);
    close(up[1]);
    round->to_task = down[1];
    round->from_task = up[0];
    /* The tree must not change while the sandbox reads its policy. */
    struct operation first = {.action = READ, .path = "/"};
    int ignored;
    if (write(down[1], &first, sizeof(first)) < 0 || read(up[0], &ignored, sizeof(ignored)) <= 0)
        abort();
    return pid;
}

static bool play(char **argv, const struct account *user)
{
    AUTO_FREE char *top = path_join(argv[2], "tree");
    AUTO_FREE char *file = path_join(argv[2], "policy.yaml");
    AUTO_FREE char *workspace = path_join(top, "work");
    struct round round = {.top = top, .has_landlock = !strcmp(argv[6], "landlock")};
    (void)tree_remove(AT_FDCWD, top);
    close(tree_make(AT_FDCWD, workspace, 0755));
    for (int i = 0; i < 40; i++)
        grow_tree(&round);
    list_entries(top);
    write_policy(top, file);

    struct policy_flag flag = {"--policy", file};
    struct policy_request request = {.flags = {&flag, 1, 1},
                                     .workspace = workspace,
                                     .user = user,
                                     .run_directory = "/tmp/bpfsbx.unused",
                                     .skip_warnings = true};
    struct error error;
    if (policy_load(&request, &round.policy, &error) < 0) {
        puts(error.text);
        return false;
    }
    pid_t pid = start_task(&round, (char *[]){argv[1], "exec", "-q", "--engine", argv[6], argv[7],
                                              "-w", workspace, "-p", file, "--read", argv[0], "--",
                                              argv[0], "perform", NULL});
    bool agreed = agree(&round, strtol(argv[5], NULL, 10));
    close(round.to_task);
    close(round.from_task);
    (void)waitpid(pid, NULL, 0);
    policy_free(&round.policy);
    return agreed;
}

int main(int argc, char **argv)
{
    if (argc != 8)
        return argc == 2 ? serve() : 2;
    AUTO(account_free) struct account user = {0};
    struct error error;
    if (account_of_caller(&user, &error) < 0)
        return 2;
    long first = strtol(argv[3], NULL, 10);
    for (long seed = first; seed < first + strtol(argv[4], NULL, 10); seed++) {
        srand48(seed);
        if (!play(argv, &user)) {
            printf("seed %ld\n", seed);
            return 1;
        }
    }
    printf("%lu allowed, %lu EACCES, %lu EXDEV\n", totals[0], totals[1], totals[2]);
    return 0;
}
