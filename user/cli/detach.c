#include "cli/detach.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "base/exit_status.h"
#include "base/file.h"
#include "base/tree.h"

static int replace_with_null(int fd)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return dup2(null, fd);
}

static int print_name(const char *name)
{
    AUTO_FREE char *line = xasprintf("%s\n", name);
    return file_write_all(STDOUT_FILENO, line, strlen(line));
}

int detach_input(struct detachment *out, struct error *error)
{
    *out = (struct detachment){.lifeline = -1, .reports = -1, .parent = -1, .callers_stderr = -1};
    if (isfdtype(STDIN_FILENO, S_IFIFO) == 1 || isfdtype(STDIN_FILENO, S_IFSOCK) == 1)
        out->lifeline = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDIO_COUNT);
    return replace_with_null(STDIN_FILENO) < 0 ? error_errno(error, "cannot open /dev/null") : 0;
}

/* The child waits for a byte before it goes on, so no sandbox stays whose name went nowhere. */
static _Noreturn void await_child(pid_t child, int socket, int reports)
{
    char name[128] = "";
    bool is_ready = TEMP_FAILURE_RETRY(read(socket, name, sizeof(name) - 1)) > 0;
    int status = 0;
    if (!is_ready)
        (void)waitpid(child, &status, 0);
    AUTO_BUFFER struct buffer text = {0};
    if (lseek(reports, 0, SEEK_SET) == 0 && file_read_fd(reports, SIZE_MAX, &text) == 0)
        (void)file_write_all(STDERR_FILENO, text.data, text.length);
    if (!is_ready)
        _exit(WIFEXITED(status) && status ? exit_status_of(status) : EXIT_REFUSED);
    (void)!ftruncate(reports, 0);
    int result = print_name(name);
    if (result < 0)
        report("cannot write the sandbox's name: %s", strerror(-result));
    _exit(result == 0 && write(socket, "", 1) == 1 ? 0 : EXIT_REFUSED);
}

int detach_begin(struct detachment *out, struct error *error)
{
    *out = (struct detachment){.lifeline = -1, .reports = -1, .parent = -1, .callers_stderr = -1};
    AUTO(string_list_free) string_list listed = {0};
    (void)tree_list(AT_FDCWD, "/proc/self/fd", &listed);
    /* The listing's own descriptor is closed by now. */
    VECTOR_FOR_EACH (number, &listed)
        if (fcntl((int)strtol(*number, NULL, 10), F_GETFD) == 0)
            string_list_add(&out->inherited, *number);
    int ends[2];
    out->reports = memfd_create("bpfsbx-reports", MFD_CLOEXEC);
    if (fcntl(out->reports, F_SETFL, O_APPEND) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot prepare the sandbox's launcher");
    AUTO_CLOSE int near = ends[0];
    out->parent = ends[1];
    pid_t child = fork();
    if (child > 0) {
        close_fd(&out->parent);
        await_child(child, near, out->reports);
    }
    out->callers_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDIO_COUNT);
    if (child < 0 || replace_with_null(STDIN_FILENO) < 0 || replace_with_null(STDOUT_FILENO) < 0 ||
        dup2(out->reports, STDERR_FILENO) < 0)
        return error_errno(error, "cannot start the sandbox's launcher");
    return 0;
}

int detach_finish(struct detachment *detachment, const char *name, struct error *error)
{
    VECTOR_FOR_EACH (number, &detachment->inherited) {
        int fd = (int)strtol(*number, NULL, 10);
        if (fd >= STDIO_COUNT)
            close(fd);
    }
    string_list_free(&detachment->inherited);
    close_fd(&detachment->callers_stderr);
    AUTO_CLOSE int parent = take_fd(&detachment->parent);
    char byte;
    bool is_told = parent < 0 ? print_name(name) == 0
                              : send(parent, name, strlen(name), MSG_NOSIGNAL) > 0 &&
                                    read(parent, &byte, 1) == 1;
    return is_told ? 0 : error_set(error, EPIPE, "no one took the sandbox's name, so it is ended");
}
