#include "engine/bpf/child.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"

/* In place of an exit status: the BPF programs are attached and refuse nothing. */
enum {
    HOOKS_ARE_INERT = 1
};

/* Hooks can attach and do nothing, so they must first refuse an open and a connect. */
static bool hooks_refuse(void)
{
    AUTO_CLOSE int root = open("/", O_RDONLY | O_CLOEXEC);
    if (root >= 0 || errno != CANARY_ERRNO)
        return false;
    /* Connecting a UDP socket sends nothing. */
    struct sockaddr_in canary = {
        .sin_family = AF_INET, .sin_port = htons(9), .sin_addr = {htonl(CANARY_ADDRESS)}};
    AUTO_CLOSE int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return connect(probe, (void *)&canary, sizeof(canary)) < 0 && errno == CANARY_ERRNO;
}

static void open_inherited(const struct inherited_fds *fds, struct inherited_files *out)
{
    _Static_assert(ARRAY_SIZE(fds->items) <= MAX_INHERITED, "a plan has room for each");
    for (size_t i = 0; i < fds->count; i++) {
        int fd = fds->items[i];
        int flags = fcntl(fd, F_GETFL);
        struct stat status;
        if (flags < 0 || flags & O_PATH || fstat(fd, &status) < 0 || S_ISSOCK(status.st_mode))
            continue;
        AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
        int mode = flags & O_ACCMODE;
        if ((out->fds[out->count] = open(path, O_PATH | O_CLOEXEC)) < 0)
            continue;
        out->rights[out->count++] = (mode == O_RDONLY || mode == O_RDWR ? RIGHT_READ : 0) |
                                    (mode == O_WRONLY || mode == O_RDWR ? RIGHT_WRITE : 0);
    }
}

struct child {
    const struct engine *engine;
    const struct spawn_request *request;
    pid_t launcher;
    int to_launcher;
};

struct failure {
    int status; /* to exit with, or HOOKS_ARE_INERT */
    struct error error;
};

static int become_command(const struct child *child, struct error *error)
{
    if (account_become(child->engine->options.user, error) < 0)
        return EXIT_REFUSED;
    /* A change of user clears the death signal, so it is set afterwards. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != child->launcher) {
        error_format_errno(error, "cannot tie the command to its launcher");
        return EXIT_REFUSED;
    }
    return spawn_exec(child->request, error);
}

static int run_child(void *context)
{
    const struct child *child = context;
    struct failure failure = {.status = HOOKS_ARE_INERT};
    if (child->engine->helper->is_proven || hooks_refuse())
        failure.status = become_command(child, &failure.error);
    (void)send(child->to_launcher, &failure, sizeof(failure), MSG_NOSIGNAL);
    return failure.status;
}

static pid_t start_child(struct engine *engine, const struct spawn_request *request,
                         int to_launcher, struct error *error)
{
    AUTO(inherited_files_close) struct inherited_files files = {0};
    open_inherited(request->fds, &files);
    struct child child = {
        .engine = engine, .request = request, .launcher = getpid(), .to_launcher = to_launcher};
    return engine->helper->methods->start(engine->helper, &files, run_child, &child, error);
}

int child_enter(struct engine *engine, const struct spawn_request *request, int *status,
                struct error *error)
{
    *status = EXIT_REFUSED;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int from_child = ends[0];
    AUTO_CLOSE int to_launcher = ends[1];
    struct helper *helper = engine->helper;
    pid_t pid = start_child(engine, request, to_launcher, error);
    if (pid < 0)
        return pid;

    /* exec(2) closes the child's end, so no message means success. */
    close_fd(&to_launcher);
    struct failure failure;
    if (TEMP_FAILURE_RETRY(recv(from_child, &failure, sizeof(failure), MSG_WAITALL)) !=
        sizeof(failure)) {
        helper->is_proven = true;
        *VECTOR_PUSH(&engine->children) = pid;
        return pid;
    }
    (void)waitpid(pid, NULL, 0);
    if (failure.status == HOOKS_ARE_INERT)
        return support_explain_inert(error);
    helper->is_proven = true;
    *error = failure.error;
    *status = failure.status;
    return -ENOEXEC;
}

void child_signal(struct engine *engine, int id, int number)
{
    /* A pid that has been reaped may be another process's by now. */
    VECTOR_FOR_EACH (child, &engine->children)
        if (*child == id)
            (void)kill(id, number);
}

int child_next_event(struct engine *engine, struct command_event *out, struct error *error)
{
    (void)error;
    VECTOR_FOR_EACH (child, &engine->children) {
        out->id = waitpid(*child, &out->wait_status, WNOHANG | WUNTRACED);
        if (out->id <= 0)
            continue;
        if (!WIFSTOPPED(out->wait_status))
            *child = engine->children.items[--engine->children.count];
        return 1;
    }
    return 0;
}
