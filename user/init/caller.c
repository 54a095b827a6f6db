#include "init/caller.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "init/launcher.h"

enum {
    /* The kernel's ERESTARTSYS: restart or EINTR, as the signal's handler asks. */
    RESTART_IF_WANTED = 512,
    MAX_STATUS_BYTES = 1 << 20,
};

static void read_entry(const struct caller *caller, const char *name, struct buffer *out)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", caller->thread, name);
    (void)file_read_at(AT_FDCWD, path, MAX_STATUS_BYTES, out);
}

static uint64_t field_of(const struct buffer *status, const char *label, int base)
{
    const char *line = strstr(buffer_text(status), label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

static uint64_t read_field(const struct caller *caller, const char *label, int base)
{
    AUTO_BUFFER struct buffer status = {0};
    read_entry(caller, "status", &status);
    return field_of(&status, label, base);
}

bool caller_is_waiting(const struct caller *caller)
{
    return ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &caller->call.id) == 0;
}

int caller_open(struct caller *caller)
{
    caller->process = caller->thread = (pid_t)caller->call.pid;
    caller->pidfd = pidfd_open(caller->process, 0);
    if (caller->pidfd < 0) {
        caller->process = (pid_t)read_field(caller, "\nTgid:", 10);
        caller->pidfd = pidfd_open(caller->process, 0);
    }
    if (caller->pidfd < 0)
        return -errno;
    return caller_is_waiting(caller) ? 0 : -ESRCH;
}

static struct iovec remote_piece(uint64_t address, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)address, size};
}

int caller_gather(const struct caller *caller, const struct iovec *pieces, size_t count,
                  size_t offset, void *out, size_t size)
{
    if (!size)
        return 0;
    for (; count && offset >= pieces->iov_len; pieces++, count--)
        offset -= pieces->iov_len;
    if (!count)
        return -EFAULT;
    AUTO_FREE struct iovec *rest = xcalloc(count, sizeof(*rest));
    memcpy(rest, pieces, count * sizeof(*rest));
    rest[0] = remote_piece((uintptr_t)pieces->iov_base + offset, pieces->iov_len - offset);
    if (process_vm_readv(caller->thread, &(struct iovec){out, size}, 1, rest, count, 0) !=
        (ssize_t)size)
        return -EFAULT;
    return caller_is_waiting(caller) ? 0 : -ESRCH;
}

int caller_read(const struct caller *caller, uint64_t address, void *out, size_t size)
{
    struct iovec whole = remote_piece(address, size);
    return caller_gather(caller, &whole, 1, 0, out, size);
}

int caller_write(const struct caller *caller, uint64_t address, const void *bytes, size_t size)
{
    struct iovec remote = remote_piece(address, size);
    /* The id could by now be one of our own threads'. */
    if (!caller_is_waiting(caller))
        return -ESRCH;
    return process_vm_writev(caller->thread, &(struct iovec){(void *)bytes, size}, 1, &remote, 1,
                             0) == (ssize_t)size
               ? 0
               : -EFAULT;
}

int caller_copy_fd(const struct caller *caller, int fd)
{
    int copy = pidfd_getfd(caller->pidfd, fd, 0);
    return copy < 0 ? -errno : copy;
}

static atomic_bool has_shared_descriptors;

void caller_note_shared_descriptors(void)
{
    has_shared_descriptors = true;
}

/* In this order: a thread that has exited may have called clone(2) just before. */
bool caller_is_alone(const struct caller *caller)
{
    return read_field(caller, "\nThreads:", 10) == 1 && !has_shared_descriptors;
}

int caller_open_directory(const struct caller *caller)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/cwd", caller->thread);
    int fd = open(path, O_PATH | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

mode_t caller_umask(const struct caller *caller)
{
    return (mode_t)read_field(caller, "\nUmask:", 8);
}

int caller_interruption(struct caller *caller)
{
    AUTO_BUFFER struct buffer status = {0};
    read_entry(caller, "status", &status);
    if (!caller_is_waiting(caller))
        return -ESRCH;
    uint64_t wanted = ~field_of(&status, "\nSigBlk:", 16);
    bool for_process = field_of(&status, "\nShdPnd:", 16) & wanted;
    if ((field_of(&status, "\nSigPnd:", 16) & wanted) ||
        (for_process && field_of(&status, "\nThreads:", 10) == 1))
        return -RESTART_IF_WANTED;
    /* Had the kernel chosen another thread, that one would have taken the signal by now. */
    bool is_left_waiting = for_process && caller->has_seen_signal;
    caller->has_seen_signal = for_process;
    return is_left_waiting ? -EINTR : 0;
}

static char *name_of(const struct caller *caller)
{
    AUTO_BUFFER struct buffer name = {0};
    read_entry(caller, "comm", &name);
    return xstrndup(buffer_text(&name), name.length ? name.length - 1 : 0);
}

void caller_lend_name(const struct caller *caller)
{
    AUTO_FREE char *name = name_of(caller);
    (void)prctl(PR_SET_NAME, name);
}

void caller_log(const struct caller *caller, struct decision decision)
{
    AUTO_FREE char *name = name_of(caller);
    decision.comm = name;
    decision.pid = (uint32_t)caller->process;
    decision.rule = decision.rule ? decision.rule : "default";
    launcher_send_decision(caller->sandbox, &decision);
}
