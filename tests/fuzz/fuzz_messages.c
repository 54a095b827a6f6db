/*
 * Whatever arrives on the daemon's socket or a control socket is refused or read within its bounds,
 * and no descriptor that came with it stays open.
 *
 * An input is a byte that picks its form, a count of descriptors, and the bytes to send.
 */
#include <assert.h>
#include <fcntl.h>
#include <string.h>

#include "engine/bpf/decode.h"
#include "engine/privileged/pins.h"
#include "helper/admit.h"
#include "helper/protocol.h"
#include "helper/serve.h"
#include "ipc_version.h"
#include "policy/unlisted.h"
#include "sandbox/control_protocol.h"
#include "sandbox/gateway/protocol.h"
#include "workspace/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The last two supply what differs between builds, so that the seeds stay valid. */
enum form {
    FORM_STREAM,      /* headers and all, in which the version 0 stands for this build's */
    FORM_BODY,        /* one message's body */
    FORM_AFTER_BUILD, /* what follows this build's id in a request to open */
    FORM_AFTER_HEAD,  /* what follows a plan's head */
    FORM_COUNT,
};

enum {
    MOST_BYTES = 64 << 10, /* fits a socket's buffer, so that sending never waits */
    MOST_FDS = MESSAGE_MAX_FDS + 8,
};

static struct policy policy;
static int passed_fd = -1;

static void set_up(void)
{
    struct policy_flag flags[] = {
        {"--read", "/opt"},
        {"--deny", "**/*.pem"},
        {"--net", "192.0.2.0/24:80"},
        {"--net", "a.example.com"},
        {"--net", "unix:@agent"},
        {"--listen", "3000"},
        {"--ask", ""},
    };
    struct account user = {.uid = getuid(), .name = "dev", .home = "/nonexistent"};
    struct policy_request request = {.flags = {flags, ARRAY_SIZE(flags), ARRAY_SIZE(flags)},
                                     .workspace = "/usr/include",
                                     .user = &user,
                                     .run_directory = "/tmp/bpfsbx.XXXXXX"};
    struct error error;
    passed_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (policy_load(&request, &policy, &error) < 0) {
        report("%s", error.text);
        abort();
    }
}

static void check_open(const struct message *message)
{
    struct slot_record record = {0};
    struct error error = {""};
    if (message_read_open(message, &record, &error) < 0) {
        assert(*error.text);
        return;
    }
    assert(memchr(record.name, 0, sizeof(record.name)));
    assert(memchr(record.run_directory, 0, sizeof(record.run_directory)));
    assert(!record.uid && !record.gid && !*record.outer_cgroup);
}

static void check_limits(const struct message *message)
{
    struct limit_values values;
    /* cgroup_limit multiplies a share of the processors by a period of 100,000 microseconds. */
    if (message_read_limits(message, &values))
        assert(values.of[LIMIT_MILLICPUS] <= UINT64_MAX / 100000);
}

static void check_limit(const struct message *message)
{
    struct limit_request limit;
    if (message_read_limit(message, &limit))
        assert(limit.kind < LIMIT_COUNT && limit.value);
}

static void check_words(const struct message *message)
{
    AUTO(string_list_free) string_list words = {0};
    if (!message_read_words(message, &words))
        return;
    size_t length = 0;
    VECTOR_FOR_EACH (word, &words)
        length += strlen(*word) + 1;
    assert(words.count && length == message->body.length);
}

/* A name that is put to the user holds nothing that could deceive a terminal. */
static void check_question(const struct message *message)
{
    struct cursor body = fields_open(&message->body);
    struct gateway_question question;
    if (gateway_question_read(&body, &question) &&
        unlisted_is_asked(&policy, question.name, question.port))
        assert(!question.name[strspn(question.name, "abcdefghijklmnopqrstuvwxyz0123456789._-")]);
}

static void check_plan(struct message *message)
{
    AUTO(plan_free) struct compiled_plan *plan = message_take_plan(message);
    if (!plan)
        return;
    assert(plan->anchor_count <= MAX_ANCHORS);
    for (size_t i = 0; i < plan->anchor_count; i++)
        assert(fcntl(plan->anchor_fds[i], F_GETFD) == FD_CLOEXEC);
    for (size_t kind = 0; kind < TABLE_COUNT; kind++)
        assert(plan->tables[kind].count <= table_shapes[kind].limit);
    for (size_t i = 0; i < message->fd_count; i++)
        assert(message->fds[i] < 0);
}

static void check_admit(struct message *message)
{
    struct error error;
    assert(admit_check(message->fds[0], &(struct ucred){0}, NULL, true, &error) == -EPERM);
    AUTO(inherited_files_close) struct inherited_files files = message_take_inherited(message);
    assert(files.count <= MAX_INHERITED && message->fds[0] >= 0);
}

static bool could_be(const struct message *message, enum helper_message type)
{
    struct message renamed = *message;
    renamed.type = (uint16_t)type;
    return serve_accepts_form(&renamed);
}

static const char *name_of(void *context, const struct in6_addr *address)
{
    (void)context;
    return address->s6_addr[15] & 1 ? "a.example.com" : NULL;
}

static void check_event(const struct buffer *body)
{
    /* A copy of the exact size, so that reading past the end shows. */
    AUTO_FREE struct event *event = malloc(body->length + !body->length);
    memcpy(event, buffer_text(body), body->length);
    AUTO(decoder_free) struct decoder decoder = {.policy = &policy, .name_of = name_of};
    struct decision decision;
    if (decode_event(&decoder, event, body->length, &decision))
        assert(decision.op < OP_COUNT && decision.target && *decision.rule);
}

static void check_message(struct message *message)
{
    struct error error;
    assert(message->fd_count <= MESSAGE_MAX_FDS && message->body.length <= MESSAGE_MAX_BYTES);
    if (could_be(message, HELPER_OPEN))
        check_open(message);
    if (could_be(message, HELPER_LIMIT))
        check_limit(message);
    if (could_be(message, HELPER_LIMIT_PROCESS))
        check_limits(message);
    check_words(message);
    check_question(message);
    check_event(&message->body);
    if (could_be(message, HELPER_ADMIT))
        check_admit(message);
    else if (could_be(message, HELPER_INSTALL))
        check_plan(message);
    (void)message_take_result(message, &error);
}

static void stamp_versions(struct buffer *stream)
{
    struct {
        uint16_t type;
        uint16_t version;
        uint32_t length;
    } header;
    for (size_t at = 0; at + sizeof(header) <= stream->length;
         at += sizeof(header) + header.length) {
        memcpy(&header, stream->data + at, sizeof(header));
        header.version ^= IPC_VERSION;
        memcpy(stream->data + at, &header, sizeof(header));
    }
}

static void make_stream(enum form form, const uint8_t *data, size_t size, struct buffer *out)
{
    static const struct plan head;
    struct open_request request = {0};
    AUTO_BUFFER struct buffer body = {0};
    strncpy(request.build, pins_id(), sizeof(request.build) - 1);
    if (form == FORM_AFTER_BUILD)
        buffer_add(&body, request.build, sizeof(request.build));
    if (form == FORM_AFTER_HEAD)
        buffer_add(&body, &head, sizeof(head));
    buffer_add(form == FORM_STREAM ? out : &body, data, size);
    if (form == FORM_STREAM) {
        stamp_versions(out);
        return;
    }
    size_t mark = message_begin(out, MESSAGE_REPLY);
    buffer_add(out, body.data, body.length);
    message_end(out, mark);
}

/* Not with message_send, which cannot send too many descriptors. */
static void send_stream(int socket, const struct buffer *stream, size_t fd_count)
{
    union {
        struct cmsghdr head;
        char bytes[CMSG_SPACE(MOST_FDS * sizeof(int))];
    } rights = {.head = {.cmsg_len = CMSG_LEN(fd_count * sizeof(int)),
                         .cmsg_level = SOL_SOCKET,
                         .cmsg_type = SCM_RIGHTS}};
    for (size_t i = 0; i < fd_count; i++)
        memcpy(rights.bytes + CMSG_LEN(i * sizeof(int)), &passed_fd, sizeof(int));
    struct iovec all = {stream->data, stream->length};
    struct msghdr out = {.msg_iov = &all,
                         .msg_iovlen = 1,
                         .msg_control = fd_count ? rights.bytes : NULL,
                         .msg_controllen = fd_count ? CMSG_SPACE(fd_count * sizeof(int)) : 0};
    if (sendmsg(socket, &out, MSG_DONTWAIT) != (ssize_t)stream->length)
        abort();
}

/* Received descriptors get the lowest free numbers. */
static size_t count_open(size_t fd_count)
{
    size_t count = 0;
    for (int fd = passed_fd; fd_count && fd < passed_fd + (int)fd_count + 2; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2 || size > MOST_BYTES)
        return 0;
    if (passed_fd < 0)
        set_up();
    AUTO_BUFFER struct buffer stream = {0};
    make_stream(data[0] % FORM_COUNT, data + 2, size - 2, &stream);
    size_t fd_count = data[1] % (MOST_FDS + 1);
    size_t open_before = count_open(fd_count);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        abort();
    send_stream(ends[1], &stream, fd_count);
    close(ends[1]);

    struct message message = {0};
    while (message_receive(ends[0], &message) == 0)
        check_message(&message);
    message_free(&message);
    close(ends[0]);
    assert(count_open(fd_count) == open_before);
    return 0;
}
