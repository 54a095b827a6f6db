#include "init/caller.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/lineage.h"
#include "init/broker.h"
#include "init/handles.h"
#include "init/launcher.h"

enum {
    /* The kernel's ERESTARTSYS: restart or EINTR, as the signal's handler asks. */
    RESTART_IF_WANTED = 512,
    MAX_STATUS_BYTES = 1 << 20,
    SMALLEST_PAGE = 4096,
    USUAL_TEXT_BYTES = 256,
};

int caller_open_entry(const struct caller *caller, const char *name, int flags)
{
    char path[64];
    (void)snprintf(path, sizeof(path), "%d/%s", caller->thread, name);
    int fd = openat(caller->sandbox->proc, path, flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static void read_entry(const struct caller *caller, const char *name, struct buffer *out)
{
    AUTO_CLOSE int fd = caller_open_entry(caller, name, O_RDONLY);
    (void)file_read_fd(fd, MAX_STATUS_BYTES, out);
}

static uint64_t field_of(const char *status, const char *label, int base)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

uint64_t caller_status_field(const struct caller *caller, const char *label, int base)
{
    AUTO_BUFFER struct buffer status = {0};
    read_entry(caller, "status", &status);
    return field_of(buffer_text(&status), label, base);
}

bool caller_is_waiting(const struct caller *caller)
{
    return ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &caller->call.id) == 0;
}

pid_t caller_process(const struct caller *caller)
{
    /* Signal 0 is much cheaper than /proc, and finds a thread only in its own group. */
    if (tgkill(caller->thread, caller->thread, 0) == 0)
        return caller->thread;
    return (pid_t)caller_status_field(caller, "\nTgid:", 10);
}

static struct iovec remote_piece(uint64_t address, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)address, size};
}

/* Docker before version 23 refuses process_vm_readv(2) and its twin, and leaves /proc/PID/mem. */
static int copy_through_proc(const struct caller *caller, bool writes, struct iovec local,
                             const struct iovec *pieces, size_t count)
{
    AUTO_CLOSE int memory = caller_open_entry(caller, "mem", writes ? O_WRONLY : O_RDONLY);
    if (memory < 0)
        return memory;
    for (size_t done = 0; done < local.iov_len; pieces++, count--) {
        if (!count)
            return -EFAULT;
        size_t left = local.iov_len - done;
        size_t size = pieces->iov_len < left ? pieces->iov_len : left;
        char *bytes = (char *)local.iov_base + done;
        off_t at = (off_t)(uintptr_t)pieces->iov_base;
        if ((writes ? pwrite(memory, bytes, size, at) : pread(memory, bytes, size, at)) !=
            (ssize_t)size)
            return -EFAULT;
        done += size;
    }
    return 0;
}

static int copy(const struct caller *caller, bool writes, struct iovec local,
                const struct iovec *pieces, size_t count)
{
    ssize_t done = (writes ? process_vm_writev : process_vm_readv)(caller->thread, &local, 1,
                                                                   pieces, count, 0);
    if (done < 0 && errno == EPERM)
        return copy_through_proc(caller, writes, local, pieces, count);
    return done == (ssize_t)local.iov_len ? 0 : -EFAULT;
}

static int copy_in(const struct caller *caller, struct iovec local, const struct iovec *pieces,
                   size_t count)
{
    int result = copy(caller, false, local, pieces, count);
    return result < 0 || caller_is_waiting(caller) ? result : -ESRCH;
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
    return copy_in(caller, (struct iovec){out, size}, rest, count);
}

int caller_read(const struct caller *caller, uint64_t address, void *out, size_t size)
{
    struct iovec whole = remote_piece(address, size);
    return size ? copy_in(caller, (struct iovec){out, size}, &whole, 1) : 0;
}

/* At most a page at a time, since the one after the text's end may not be mapped. */
int caller_read_text(const struct caller *caller, uint64_t address, char *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t step = SMALLEST_PAGE - (address + done) % SMALLEST_PAGE;
        if (!done && step > USUAL_TEXT_BYTES)
            step = USUAL_TEXT_BYTES;
        step = step < size - done ? step : size - done;
        int result = caller_read(caller, address + done, out + done, step);
        char *end = result < 0 ? out + done : memchr(out + done, '\0', step);
        if (result < 0 || end) {
            /* What follows the text is often the task's environment. */
            explicit_bzero(end, (size_t)(out + done + step - end));
            return result;
        }
        done += step;
    }
    return -ENAMETOOLONG;
}

int caller_write(const struct caller *caller, uint64_t address, const void *bytes, size_t size)
{
    struct iovec remote = remote_piece(address, size);
    /* The id could by now be one of our own threads'. */
    if (!caller_is_waiting(caller))
        return -ESRCH;
    return size ? copy(caller, true, (struct iovec){(void *)bytes, size}, &remote, 1) : 0;
}

static int copy_fd_afresh(const struct caller *caller, int fd)
{
    AUTO_CLOSE int task = pidfd_open(caller->thread, PIDFD_OF_THREAD);
    if (task < 0)
        task = pidfd_open(caller_process(caller), 0);
    return task < 0 ? -1 : pidfd_getfd(task, fd, 0);
}

int caller_copy_fd(const struct caller *caller, int fd)
{
    AUTO_CLOSE int ours = handles_copy_fd(caller, fd);
    if (ours < 0 && (ours = copy_fd_afresh(caller, fd)) < 0)
        return -errno;
    return caller_is_waiting(caller) ? take_fd(&ours) : -ESRCH;
}

static long add_fd(const struct caller *caller, int fd, int flags, uint32_t how)
{
    struct seccomp_notif_addfd request = {
        .id = caller->call.id, .flags = how, .srcfd = (uint32_t)fd, .newfd_flags = (uint32_t)flags};
    int number = ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);
    close_fd(&fd);
    return number < 0 ? -errno : number;
}

long caller_return_fd(const struct caller *caller, int fd, int flags)
{
    return add_fd(caller, fd, flags, 0);
}

long caller_answer_with_fd(const struct caller *caller, int fd, int flags)
{
    long result = add_fd(caller, fd, flags, SECCOMP_ADDFD_FLAG_SEND);
    return result < 0 ? result : CALLER_ANSWERED;
}

void caller_adopt_umask(const struct caller *caller)
{
    /* It is the second line, after a name of at most 64 bytes. */
    char status[128];
    bool is_known = handles_read_status(caller, status, sizeof(status));
    broker_claim_directory();
    (void)umask(is_known ? (mode_t)field_of(status, "\nUmask:", 8) : S_IRWXG | S_IRWXO);
}

/*
 * The task sleeps interruptibly until a signal, a stop or a tracer first wakes it. With
 * WAIT_KILLABLE_RECV it then sleeps killably, which /proc shows as D, and keeps the signal pending.
 */
int caller_interruption(const struct caller *caller)
{
    AUTO_BUFFER struct buffer status = {0};
    read_entry(caller, "status", &status);
    if (!caller_is_waiting(caller))
        return -ESRCH;
    return strstr(buffer_text(&status), "\nState:\tD") ? -RESTART_IF_WANTED : 0;
}

char *caller_name(const struct caller *caller)
{
    AUTO_BUFFER struct buffer name = {0};
    read_entry(caller, "comm", &name);
    return xstrndup(buffer_text(&name), name.length ? name.length - 1 : 0);
}

int caller_decide(const struct caller *caller, struct decision decision, int error)
{
    if (!error && !caller->sandbox->options.log_allowed && !decision.error)
        return 0;
    bool is_audit = caller_mode(caller)->audit;
    enum verdict refusal = is_audit ? VERDICT_WOULD_DENY : VERDICT_DENY;
    AUTO_FREE char *name = caller_name(caller);
    decision.verdict = error ? refusal : VERDICT_ALLOW;
    decision.comm = name;
    decision.pid = (uint32_t)caller_process(caller);
    if (caller->sandbox->options.stays)
        decision.reaper =
            (uint32_t)lineage_find_below(lineage_find_child(caller->thread), caller->thread);
    decision.rule = decision.rule ? decision.rule : "default";
    launcher_send_decision(caller->sandbox, &decision);
    return is_audit ? 0 : -error;
}
