#include "init/processes/outsiders.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "init/processes/members.h"
#include "log/causes.h"

enum {
    MAX_ENTRY_BYTES = 1 << 20
};

static long number_after(const struct buffer *text, const char *label, long missing)
{
    const char *line = strstr(buffer_text(text), label);
    return line ? strtol(line + strlen(label), NULL, 10) : missing;
}

long outsiders_refuse(const struct caller *caller, enum op op, pid_t task, bool is_probe)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/status", task);
    AUTO_BUFFER struct buffer status = {0};
    (void)file_read_at(AT_FDCWD, path, MAX_ENTRY_BYTES, &status);
    /* Another user's process is closed without any sandbox, so the bpf engine logs nothing. */
    if (number_after(&status, "\nUid:", getuid()) != getuid())
        return caller_mode(caller)->audit ? CALLER_CONTINUE : -EPERM;
    AUTO_FREE char *target = xasprintf("pid:%ld", number_after(&status, "\nTgid:", task));
    struct decision decision = {.op = op,
                                .target = target,
                                .rule = "default",
                                .reason = CAUSE_TEXT_PROCESS,
                                .is_probe = is_probe};
    return caller_decide(caller, decision, EPERM) < 0 ? -EPERM : CALLER_CONTINUE;
}

long outsiders_check(const struct caller *caller, enum op op, pid_t task)
{
    if (task <= 0 || task == caller->thread || members_include(task))
        return CALLER_CONTINUE;
    /* The kernel must not look again, since an outside process may have the id by then. */
    return getpgid(task) < 0 ? -ESRCH : outsiders_refuse(caller, op, task, false);
}

pid_t outsiders_find_by_fd(const struct caller *caller, int fd)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fdinfo/%d", caller->thread, fd);
    AUTO_BUFFER struct buffer info = {0};
    (void)file_read_at(AT_FDCWD, path, MAX_ENTRY_BYTES, &info);
    pid_t task = (pid_t)number_after(&info, "\nPid:", 0);
    if (task)
        return task;
    /* pidfd_send_signal(2) also takes an open /proc/PID. */
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", caller->thread, fd);
    char directory[32] = {0};
    if (readlink(link, directory, sizeof(directory) - 1) < 0 ||
        !text_starts_with(directory, "/proc/"))
        return 0;
    char *end;
    task = (pid_t)strtol(directory + strlen("/proc/"), &end, 10);
    return *end ? 0 : task;
}
