/*
 * The broker's handlers for files and sockets, which read what a task has put in its memory.
 *
 * An input is a line with a call's name and arguments, and then the task's memory. An argument @N
 * is the address of byte N. The task is a sleeping child, and fake_listener.h makes sure that
 * nothing a handler attempts has any effect.
 */
#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "init/caller.h"
#include "tests/fuzz/count_open.h"
#include "tests/fuzz/fake_listener.h"
#include "workspace/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Fixed, so that a structure in an input can point into it. */
#define MEMORY ((char *)0x10000000)

enum {
    MEMORY_SIZE = 2 * PATH_MAX,
    FIRST_TASK_FD = 10,
    MAX_ERRNO = 4095,
};

static struct shared_state shared;
static struct init_rules rules;
static struct init sandbox = {.rules = &rules, .shared = &shared, .queues = -1, .ruleset = -1};
static pid_t task;

static void make_workspace(const char *top)
{
    static const char *const files[][2] = {
        {".git/HEAD", "ref: refs/heads/main\n"},
        {".git/config", "[remote \"origin\"]\n"},
        {".git/config.lock", "[remote \"origin\"]\n[branch \"main\"]\nremote = origin\n"},
        {"dir/.env", ""},
        {"file", ""},
    };
    (void)tree_remove(AT_FDCWD, top);
    AUTO_CLOSE int root = tree_make(AT_FDCWD, top, 0755);
    assert(mkdirat(root, ".git", 0755) == 0 && mkdirat(root, "dir", 0755) == 0);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        AUTO_CLOSE int fd = openat(root, files[i][0], O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
        assert(file_write_all(fd, files[i][1], strlen(files[i][1])) == 0);
    }
    assert(symlinkat("dir/../file", root, "link") == 0 && symlinkat("loop", root, "loop") == 0);
}

static void load_policy(const char *top)
{
    static struct account user;
    struct policy_flag flag = {"--deny", "**/.env"};
    struct policy_request request = {.flags = {&flag, 1, 1},
                                     .workspace = top,
                                     .user = &user,
                                     .run_directory = "/tmp/bpfsbx.unused",
                                     .skip_warnings = true};
    struct error error;
    assert(account_of_caller(&user, &error) == 0);
    assert(policy_load(&request, &rules.policy, &error) == 0);
}

static void be_task(const char *top, int ready)
{
    assert(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && chdir(top) == 0);
    ready = fcntl(ready, F_DUPFD, 100);
    int fds[] = {open("dir", O_RDONLY),           open("file", O_RDONLY),
                 socket(AF_UNIX, SOCK_STREAM, 0), socket(AF_UNIX, SOCK_DGRAM, 0),
                 socket(AF_INET, SOCK_STREAM, 0), socket(AF_INET, SOCK_DGRAM, 0),
                 socket(AF_INET6, SOCK_DGRAM, 0)};
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        fds[i] = fcntl(fds[i], F_DUPFD, 100);
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        (void)dup2(fds[i], FIRST_TASK_FD + (int)i);
    assert(close_range(0, FIRST_TASK_FD - 1, 0) == 0 && write(ready, "", 1) == 1);
    for (;;)
        pause();
}

static void set_up(void)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *folder = path_parent(program);
    AUTO_FREE char *top = xasprintf("%s-workspace", folder);
    make_workspace(top);
    load_policy(top);
    assert(mmap(MEMORY, MEMORY_SIZE, PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MEMORY);
    forbid_effects(folder);
    int ends[2];
    assert(pipe(ends) == 0 && (task = fork()) >= 0);
    if (task == 0)
        be_task(top, ends[1]);
    close(ends[1]);
    assert(read(ends[0], &(char){0}, 1) == 1);
    sandbox.proc = open("/proc", O_PATH | O_CLOEXEC);
    sandbox.own_fds = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    sandbox.options.mode =
        (struct landlock_mode){.has_broker = true, .can_copy_fds = true, .brokers_reads = true};
    sandbox.conditions = calls_conditions(&sandbox.options.mode);
}

static void read_call(const char *data, size_t size, struct seccomp_data *call)
{
    const char *end = memchr(data, '\n', size);
    size_t length = end ? (size_t)(end - data) + 1 : size;
    AUTO_FREE char *line = xstrndup(data, length);
    char *rest = line;
    call->nr = seccomp_syscall_resolve_name(strsep(&rest, " \n"));
    for (size_t i = 0; rest && i < ARRAY_SIZE(call->args); i++) {
        const char *word = strsep(&rest, " ");
        call->args[i] = *word == '@' ? (uintptr_t)MEMORY + strtoull(word + 1, NULL, 0)
                                     : strtoull(word, NULL, 0);
    }
    /* No zeroes, so that a text without an end runs into the page that is not mapped. */
    memset(MEMORY, '/', MEMORY_SIZE);
    memcpy(MEMORY, data + length, size - length < MEMORY_SIZE ? size - length : MEMORY_SIZE);
}

static bool is_in(const struct call_table *table, const struct call_rule *rule)
{
    return rule >= table->rules && rule < table->rules + table->count;
}

/* Gives the number of descriptors that are open afterwards. */
static size_t serve(struct caller caller)
{
    long result = caller.rule->handler(&caller);
    assert(result >= -MAX_ERRNO || result == CALLER_CONTINUE || result == CALLER_ANSWERED);
    return count_open();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!task)
        set_up();
    struct caller caller = {
        .sandbox = &sandbox, .rules = &rules, .listener = FAKE_LISTENER, .thread = task};
    read_call((const char *)data, size, &caller.call.data);
    caller.rule = calls_find(sandbox.conditions, &caller.call.data);
    if (!is_in(&file_calls, caller.rule) && !is_in(&network_calls, caller.rule))
        return 0;
    /* The first call may open a descriptor that all later ones use. */
    size_t open_after_first = serve(caller);
    assert(serve(caller) == open_after_first);
    return 0;
}
