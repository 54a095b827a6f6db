/*
 * The helper serves whatever a user sends, from the socket down to the map writes. fake_kernel.h
 * stands for the kernel, and aborts at a write that could touch anyone but that user's sandbox.
 *
 * An input is a count of map writes before one fails, and then steps. A step is a letter and its
 * arguments, so that the seeds outlast a change to any structure.
 */
#include <fcntl.h>

#include "engine/privileged/pins.h"
#include "helper/serve.h"
#include "tests/fuzz/count_open.h"
#include "tests/fuzz/fake_kernel.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    MOST_STEPS = 5, /* all fit a socket's buffer, so that sending never waits */
    MOST_ENTRIES = 8,
};

struct input {
    const uint8_t *data;
    size_t size;
};

static int passed_fd = -1;

/* Zeroes, once the input has run out. */
static uint8_t take_byte(struct input *input)
{
    if (!input->size)
        return 0;
    input->size--;
    return *input->data++;
}

/* A fill byte, and a count of bytes to change, each with its place. */
static void take_object(struct input *input, void *object, size_t size)
{
    memset(object, take_byte(input), size);
    for (uint8_t changes = take_byte(input); changes; changes--) {
        size_t place = take_byte(input);
        place = place << 8 | take_byte(input);
        ((uint8_t *)object)[place % size] = take_byte(input);
    }
}

static void send_open(int socket, struct input *input)
{
    struct open_request request = {.run_directory = RUN_DIRECTORY_PREFIX "made-up"};
    take_object(input, request.name, sizeof(request.name));
    strncpy(request.build, pins_id(), sizeof(request.build) - 1);
    (void)message_send_struct(socket, HELPER_OPEN, &request, sizeof(request), NULL, 0);
}

static void send_admit(int socket, size_t inherited_count)
{
    struct admit_request request = {{RIGHT_READ, RIGHT_WRITE}};
    int fds[MAX_INHERITED + 2];
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        fds[i] = passed_fd;
    (void)message_send_struct(socket, HELPER_ADMIT, &request, sizeof(request), fds,
                              1 + inherited_count);
}

/* A command follows the plan, unless its count of inherited files is 0. */
static void send_plan(int socket, struct input *input)
{
    AUTO(plan_free) struct compiled_plan *plan = plan_new();
    take_object(input, &plan->head, sizeof(plan->head));
    for (size_t count = take_byte(input) % (MAX_ANCHORS + 1); plan->anchor_count < count;)
        plan->anchor_fds[plan->anchor_count++] = dup(passed_fd);
    uint8_t streams = take_byte(input);
    for (enum plan_table kind = 0; kind < TABLE_COUNT; kind++) {
        const struct table_shape *shape = &table_shapes[kind];
        for (size_t count = take_byte(input) % MOST_ENTRIES; count; count--) {
            uint8_t key[LONGEST_KEY];
            take_object(input, key, shape->key_size);
            take_object(input, table_add(plan, kind, key), shape->value_size);
        }
    }
    (void)message_send_plan(socket, plan);
    if (streams)
        send_admit(socket, streams % (MAX_INHERITED + 2));
}

/* A type counted from the first, whether it has a descriptor, a length and that many bytes. */
static void send_anything(int socket, struct input *input)
{
    uint8_t type = (uint8_t)(HELPER_OPEN + take_byte(input));
    size_t fd_count = take_byte(input) & 1;
    uint8_t body[UINT8_MAX];
    size_t length = take_byte(input);
    for (size_t i = 0; i < length; i++)
        body[i] = take_byte(input);
    (void)message_send(socket, (uint16_t)type, &(struct buffer){(char *)body, length, length},
                       &passed_fd, fd_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (passed_fd < 0)
        passed_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct input input = {data, size};
    kernel = (struct fake_kernel){.writes_left = take_byte(&input)};
    size_t open_before = count_open();
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        abort();
    for (size_t step = 0; step < MOST_STEPS && input.size; step++) {
        uint8_t letter = take_byte(&input);
        (letter == 'o' ? send_open : letter == 'p' ? send_plan : send_anything)(ends[1], &input);
    }
    shutdown(ends[1], SHUT_WR);
    serve_launcher(ends[0], NULL);
    close(ends[0]);
    close(ends[1]);
    assert(!kernel.is_claimed && !kernel.entry_count && count_open() == open_before);
    return 0;
}
