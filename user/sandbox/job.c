/* A job while it runs: signals from its client, news from its reaper, and its time limit. */
#include "sandbox/job.h"

#include <fcntl.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/exit_status.h"
#include "base/lineage.h"
#include "log/protocol.h"
#include "sandbox/notices.h"

enum {
    KILL_AGAIN_MS = 10,
    MAX_QUEUE_BYTES = 1 << 20,
    PACKET_BYTES = 4096,
    PACKETS_AT_ONCE = 16,
};

#define KILLED_STATUS exit_status_of(W_EXITCODE(0, SIGKILL))

static void send_queue(struct job *job)
{
    ssize_t sent =
        send(job->client, job->to_send.data, job->to_send.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0)
        buffer_drop_front(&job->to_send, (size_t)sent);
}

static void queue(struct job *job, enum enter_message type, const struct buffer *body)
{
    size_t mark = message_begin(&job->to_send, (uint16_t)type);
    buffer_add(&job->to_send, body->data, body->length);
    message_end(&job->to_send, mark);
}

void job_tell(struct job *job, enum enter_message type, const struct buffer *body)
{
    if (job->client < 0)
        return;
    AUTO_BUFFER struct buffer count = {0};
    if (job->unsent) {
        field_add_wide_number(&count, job->unsent);
        queue(job, ENTER_LOST, &count);
        job->unsent = 0;
    }
    queue(job, type, body);
    send_queue(job);
}

void job_tell_decision(struct job *job, const struct decision *decision)
{
    /* An answer has room that a burst of denials cannot take. */
    if (job->to_send.length > (decision->ask_id ? 2 * MAX_QUEUE_BYTES : MAX_QUEUE_BYTES)) {
        job->unsent++;
        return;
    }
    AUTO_BUFFER struct buffer body = {0};
    decision_write(&body, decision);
    job_tell(job, ENTER_DECISION, &body);
}

void job_tell_warning(struct job *job, const struct warning_event *warning)
{
    AUTO_BUFFER struct buffer body = {0};
    field_add_text(&body, warning->kind);
    field_add_text(&body, warning->target);
    field_add_text(&body, warning->message);
    job_tell(job, ENTER_WARNING, &body);
}

void job_end(struct job *job, const struct exit_event *end)
{
    job->is_running = false;
    event_sink_command_end(&job->sandbox->sink, job->id, end);
    AUTO_BUFFER struct buffer body = {0};
    enter_write_end(&body, end);
    job_tell(job, ENTER_ENDED, &body);
}

static void signal_command(const struct job *job, struct reaper_signal signal)
{
    (void)message_try_send(job->reaper, REAPER_SIGNAL, &signal, sizeof(signal));
}

static void begin_killing(struct job *job)
{
    job->is_being_killed = true;
    job->deadline_ms = clock_now_ms();
}

void job_serve_client(struct job *job)
{
    if (job->to_send.length)
        send_queue(job);
    char first;
    if (recv(job->client, &first, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN)
        return;
    AUTO(message_free) struct message message = {0};
    if (message_receive(job->client, &message) == 0 && message.type == ENTER_SIGNAL) {
        struct cursor body = fields_open(&message.body);
        struct reaper_signal signal;
        field_bytes(&body, &signal, sizeof(signal));
        signal_command(job, signal);
        return;
    }
    close_fd(&job->client);
    buffer_free(&job->to_send);
    /* A command does not outlive its client, as with a plain `exec`. */
    if (job->is_running && !job->has_status) {
        job->end = (struct exit_event){.status = KILLED_STATUS, .reason = REASON_KILLED};
        begin_killing(job);
    }
}

static void note_status(struct job *job, int status)
{
    if (WIFSTOPPED(status)) {
        AUTO_BUFFER struct buffer body = {0};
        field_add_number(&body, (uint32_t)WSTOPSIG(status));
        if (job->to_send.length <= MAX_QUEUE_BYTES)
            job_tell(job, ENTER_STOPPED, &body);
        return;
    }
    job->has_status = true;
    if (job->has_timed_out || job->is_being_killed) {
        begin_killing(job);
        return;
    }
    job->deadline_ms = 0;
    job->end = (struct exit_event){exit_status_of(status),
                                   WIFSIGNALED(status) ? REASON_SIGNAL : REASON_EXITED, NULL};
    if (!job->failure)
        return;
    struct error error;
    error_format(&error, "%s", job->failure);
    if (job->end.status != EXIT_REFUSED)
        notices_explain_failed_exec(job->sandbox, job->program, &error);
    free(job->failure);
    job->end.error = job->failure = xstrdup(error.text);
    job->end.reason = REASON_ERROR;
}

static void handle_packet(struct job *job, struct cursor packet, pid_t sender)
{
    uint16_t type;
    struct cursor body;
    int number;
    if (message_next(&packet, &type, &body) < 0 || job->has_status)
        return;
    if (type == REAPER_FAILURE && !job->failure)
        job->failure = xstrndup((const char *)body.at, body.left);
    field_bytes(&body, &number, sizeof(number));
    if (type == REAPER_STATUS)
        note_status(job, number);
    if (type == REAPER_READY && !job->reaper_pid) {
        job->reaper_own_pid = number;
        job->reaper_pid = sender;
        job->reaper_handle = pidfd_open(sender, 0);
    }
}

static void note_reaper_gone(struct job *job)
{
    close_fd(&job->reaper);
    close_fd(&job->terminal);
    job->deadline_ms = 0;
    if (!job->has_status && !job->has_timed_out && !job->is_being_killed)
        job->end = (struct exit_event){KILLED_STATUS, REASON_ERROR,
                                       "bpfsbx-reaper was killed, so the command is ended"};
}

void job_serve_reaper(struct job *job)
{
    for (int count = 0; job->reaper >= 0 && count < PACKETS_AT_ONCE; count++) {
        uint8_t bytes[PACKET_BYTES];
        /* With room for nothing else, the kernel closes any descriptor that a task sends. */
        union {
            struct cmsghdr header;
            char room[CMSG_LEN(sizeof(struct ucred))];
        } control = {0};
        struct msghdr in = {.msg_iov = &(struct iovec){bytes, sizeof(bytes)},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof(control.room)};
        ssize_t length = recvmsg(job->reaper, &in, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        /* A reaper that ends with a signal unread resets the socket, ahead of what it has sent. */
        if (length < 0 && errno == ECONNRESET)
            continue;
        if (length <= 0) {
            if (length == 0 || errno != EAGAIN)
                note_reaper_gone(job);
            return;
        }
        struct ucred sender;
        memcpy(&sender, CMSG_DATA(&control.header), sizeof(sender));
        handle_packet(job, (struct cursor){.at = bytes, .left = (size_t)length}, sender.pid);
    }
}

/* A background job would block, or get EIO, on a terminal that no one reads. */
void job_serve_terminal(struct job *job)
{
    char dropped[PACKET_BYTES];
    if (read(job->terminal, dropped, sizeof(dropped)) <= 0 && errno != EAGAIN)
        close_fd(&job->terminal);
}

/* From outside, so that it rests on nothing that a task can stop or take over. */
static void kill_descendants(struct job *job)
{
    job->deadline_ms = clock_now_ms() + KILL_AGAIN_MS;
    /* The reaper ends by itself once it has no child, unless a task has taken it over. */
    if (pidfd_send_signal(job->reaper_handle, 0, NULL, 0) == 0 &&
        !lineage_kill_below(job->reaper_pid))
        (void)pidfd_send_signal(job->reaper_handle, SIGKILL, NULL, 0);
}

static void pass_deadline(struct job *job)
{
    if (job->has_timed_out)
        job->is_being_killed = true;
    if (job->is_being_killed) {
        kill_descendants(job);
        return;
    }
    job->has_timed_out = true;
    job->end = (struct exit_event){.status = EXIT_TIMED_OUT, .reason = REASON_TIMEOUT};
    job->deadline_ms = clock_now_ms() + SANDBOX_GRACE_MS;
    signal_command(job, (struct reaper_signal){.number = SIGTERM});
    signal_command(job, (struct reaper_signal){.number = SIGCONT, .to_group = true});
}

/* A shell whose child was killed exits with the status that the child would have had. */
static bool was_out_of_memory(const struct job *job)
{
    return job->end.status == KILLED_STATUS &&
           (job->end.reason == REASON_SIGNAL || job->end.reason == REASON_EXITED) &&
           jobs_count_memory_kills(&job->sandbox->jobs) > job->memory_kills;
}

static void tell_unanswered(void *job, const struct decision *denial)
{
    job_tell_decision(job, denial);
}

void job_tend(struct job *job)
{
    if (job->deadline_ms && clock_until(job->deadline_ms) == 0)
        pass_deadline(job);
    if (!job->is_running || (job->reaper >= 0 && (!job->has_status || job->is_being_killed)))
        return;
    sandbox_collect_decisions(job->sandbox);
    questions_tell_unanswered(job->sandbox, job->id, tell_unanswered, job);
    notices_check_repository(job->sandbox);
    if (was_out_of_memory(job))
        job->end.reason = REASON_MEMORY;
    job_end(job, &job->end);
}
