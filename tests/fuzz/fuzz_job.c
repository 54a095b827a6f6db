/*
 * Whatever a client of `exec --in` and a reaper that a task has taken over send, the launcher keeps
 * within its bounds, tells the client of one end at most, and leaves no descriptor open.
 *
 * An input is the client's command and then steps. The command is a count of descriptors, the
 * terminal's index, and a length with that many bytes of texts. A step is a letter, a type counted
 * from the first, and a length with that many bytes.
 */
#include <assert.h>
#include <fcntl.h>
#include <string.h>

#include "sandbox/job.h"
#include "tests/fuzz/count_open.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    MOST_STEPS = 16 /* all fit a socket's buffer, so that sending never waits */
};

/* The other ends of the launcher's sockets. */
struct peers {
    int client;
    int spawner;
    int reaper;
};

static int null = -1;

/* Zero, once the input has run out. */
static uint8_t take_byte(struct cursor *input)
{
    uint8_t byte = 0;
    field_bytes(input, &byte, 1);
    return byte;
}

static void take_bytes(struct cursor *input, struct buffer *out)
{
    for (uint8_t left = take_byte(input); left; left--)
        buffer_add_char(out, (char)take_byte(input));
}

static void send_command(int socket, struct cursor *input)
{
    struct enter_command command = {.start.count = take_byte(input)};
    command.start.terminal = (int)take_byte(input) - 1;
    int fds[MAX_INHERITED_FDS + 2];
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
        fds[i] = null;
        command.start.numbers[i % MAX_INHERITED_FDS] = (int)i;
    }
    AUTO_BUFFER struct buffer body = {0};
    buffer_add(&body, &command.start, sizeof(command.start));
    buffer_add(&body, &command.signal_mask, sizeof(command.signal_mask));
    field_add_wide_number(&body, 0);
    buffer_add(&body, &command.terminals, sizeof(command.terminals));
    take_bytes(input, &body);
    size_t count = (size_t)command.start.count + (command.start.terminal >= 0);
    (void)message_send(socket, ENTER_COMMAND, &body, fds, count % (ARRAY_SIZE(fds) + 1));
}

/* 'c' is from the client, 'r' from the reaper, 'R' the same with a descriptor, 'x' its end. */
static void take_step(struct peers *peers, struct job *job, struct cursor *input)
{
    uint8_t letter = take_byte(input);
    uint16_t type = (uint16_t)(MESSAGE_FIRST_TYPE + take_byte(input));
    AUTO_BUFFER struct buffer body = {0};
    take_bytes(input, &body);
    if (letter == 'x')
        close_fd(&peers->reaper);
    else if (letter == 'c' || letter == 'r' || letter == 'R')
        (void)message_send(letter == 'c' ? peers->client : peers->reaper, type, &body, &null,
                           letter == 'R');
    else
        (void)send(peers->reaper, buffer_text(&body), body.length, MSG_NOSIGNAL);
    if (job->client >= 0)
        job_serve_client(job);
    job_serve_reaper(job);
    /* The launcher takes this process for the reaper, and would kill it. */
    close_fd(&job->reaper_handle);
    job_tend(job);
}

/* The welcome comes first. */
static size_t count_ends(int client)
{
    AUTO(message_free) struct message message = {0};
    AUTO(enter_welcome_free) struct enter_welcome welcome = {0};
    struct error error;
    assert(message_receive(client, &message) == 0 && message_take_result(&message, &error) == 0);
    assert(enter_read_welcome(&message.body, &welcome) && !strcmp(welcome.name, "box"));
    size_t count = 0;
    while (message_receive(client, &message) == 0) {
        struct cursor body = fields_open(&message.body);
        struct exit_event end;
        assert(!count && !message.fd_count);
        count += message.type == ENTER_ENDED;
        assert(count ? enter_read_end(&body, &end) : message.type == ENTER_STOPPED);
    }
    return count;
}

static void run_job(struct sandbox *sandbox, struct cursor *input)
{
    int clients[2];
    int spawners[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, clients) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, spawners) < 0)
        abort();
    sandbox->spawner = spawners[0];
    struct peers peers = {clients[1], spawners[1], -1};
    send_command(peers.client, input);
    struct job *job = job_start(sandbox, 1, clients[0]);
    AUTO(message_free) struct message start = {0};
    bool has_started = message_receive(peers.spawner, &start) == 0;
    assert(has_started == job->is_running);
    if (has_started)
        peers.reaper = take_fd(&start.fds[SPAWNER_REAPER_SOCKET]);
    for (size_t step = 0; step < MOST_STEPS && input->left; step++)
        take_step(&peers, job, input);
    close_fd(&peers.reaper);
    take_step(&peers, job, &(struct cursor){.at = input->at});
    assert(!job->is_running);
    size_t ends = count_ends(peers.client);
    assert(job->client < 0 || ends == 1);
    job_free(job);
    close(peers.client);
    close(peers.spawner);
    close(sandbox->spawner);
}

static void flush_nothing(struct engine *engine)
{
    (void)engine;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct engine_operations engine = {.name = "none", .flush = flush_nothing};
    static const struct policy policy;
    static const struct account user = {.name = "dev", .shell = "/bin/sh", .is_self = true};
    static const struct sandbox_options options = {.policy = &policy, .user = &user, .name = "box"};
    if (null < 0)
        null = open("/dev/null", O_RDWR | O_CLOEXEC);
    size_t open_before = count_open();
    struct sandbox sandbox = {.options = &options, .engine.operations = &engine};
    event_sink_init(&sandbox.sink, &policy, &(struct logger_options){.fd = null, .sandbox = "box"});
    run_job(&sandbox, &(struct cursor){.at = data, .left = size});
    event_sink_free(&sandbox.sink);
    assert(count_open() == open_before);
    return 0;
}
