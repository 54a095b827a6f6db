#include "helper/serve.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "helper/admit.h"
#include "helper/limits.h"
#include "helper/protocol.h"

enum {
    REQUEST_SECONDS = 30
};

/* A connection goes through these in order. Each is a bit, so that a request can allow several. */
enum state {
    STATE_NEW = 1 << 0,
    STATE_OPEN = 1 << 1,     /* there is a cgroup */
    STATE_READY = 1 << 2,    /* and a plan */
    STATE_RUNNING = 1 << 3,  /* and a command has been admitted */
    STATE_LIMITING = 1 << 4, /* in place of those three: there is a cgroup with limits alone */
    STATE_ENDED = 1 << 5,
    HAS_SANDBOX = STATE_OPEN | STATE_READY | STATE_RUNNING,
    HAS_CGROUP = HAS_SANDBOX | STATE_LIMITING,
};

struct service {
    int socket;
    struct ucred peer;
    const struct client_quota *quota; /* NULL through sudo */
    enum state state;
    struct resources resources;
    struct limit_cgroup limit_cgroup;
    struct caller_cgroup caller_cgroup;
    struct message request;
    struct buffer result; /* the body of the reply to `request` */
    struct buffer queue;  /* events that are about to be sent */
};

static int malformed(struct error *error)
{
    return error_set(error, EPROTO, "the helper got a request that it does not understand");
}

/* The helper removes this directory at the end, so it must not name anything that exists. */
static bool is_new_run_directory(const char *path)
{
    const char *name = path + strlen(RUN_DIRECTORY_PREFIX);
    struct stat status;
    return text_starts_with(path, RUN_DIRECTORY_PREFIX) && !strchr(name, '/') &&
           lstat(path, &status) < 0 && errno == ENOENT;
}

static int serve_open(struct service *service, struct error *error)
{
    struct slot_record record = {.uid = service->peer.uid, .gid = service->peer.gid};
    int result = message_read_open(&service->request, &record, error);
    if (result < 0)
        return result;
    if (!is_new_run_directory(record.run_directory))
        return malformed(error);
    if ((result = caller_cgroup_read(service->peer.pid, &service->caller_cgroup, error)) < 0)
        return result;
    memcpy(record.outer_cgroup, service->caller_cgroup.outer_cgroup, sizeof(record.outer_cgroup));
    if ((result = resources_open(&record, &service->resources, error)) < 0)
        return result;
    /* Whoever may use sudo could have left their cgroup anyway. */
    if (service->quota && (result = caller_cgroup_carry_over(&service->caller_cgroup,
                                                             &service->resources, error)) < 0) {
        resources_close(&service->resources);
        return result;
    }
    service->resources.has_quota = service->quota != NULL;
    service->state = STATE_OPEN;
    return 0;
}

static int serve_limit(struct service *service, struct error *error)
{
    struct limit_request request;
    if (!message_read_limit(&service->request, &request))
        return malformed(error);
    uint64_t bound = service->quota ? service->caller_cgroup.limits.of[request.kind] : 0;
    if (bound && request.value >= bound)
        return 0;
    return resources_limit(&service->resources, (enum cgroup_limit)request.kind, request.value,
                           error);
}

static int serve_limit_process(struct service *service, struct error *error)
{
    struct limit_values values;
    if (!message_read_limits(&service->request, &values))
        return malformed(error);
    service->state = STATE_LIMITING;
    return limits_confine(service->request.fds[0], &service->peer, service->quota != NULL, &values,
                          &service->limit_cgroup, error);
}

static int serve_install(struct service *service, struct error *error)
{
    struct compiled_plan *plan = message_take_plan(&service->request);
    int result = plan ? resources_install(&service->resources, plan, error) : malformed(error);
    if (result == 0 && service->state == STATE_OPEN)
        service->state = STATE_READY;
    return result;
}

static int serve_admit(struct service *service, struct error *error)
{
    int process = service->request.fds[0];
    pid_t pid = admit_check(process, &service->peer, &service->caller_cgroup, true, error);
    if (pid < 0)
        return pid;
    AUTO(inherited_files_close)
    struct inherited_files files = message_take_inherited(&service->request);
    int result = resources_limit_core_dumps(&service->resources, pid, error);
    if (result < 0 || (result = resources_set_inherited(&service->resources, &files, error)) < 0)
        return result;
    service->state = STATE_RUNNING;
    return admit_move(process, pid, service->resources.cgroup, error);
}

static void queue_struct(struct buffer *queue, enum helper_message type, const void *body,
                         size_t size)
{
    size_t mark = message_begin(queue, (uint16_t)type);
    buffer_add(queue, body, size);
    message_end(queue, mark);
}

static void queue_event(void *context, const struct event *event, size_t size)
{
    queue_struct(&((struct service *)context)->queue, HELPER_EVENT, event, size);
}

/* Gives whether more events may be waiting. */
static bool forward_events(struct service *service)
{
    bool has_more = ring_drain(&service->resources.ring, queue_event, service);
    uint64_t lost = ring_take_lost(&service->resources.programs, service->resources.slot);
    if (lost)
        queue_struct(&service->queue, HELPER_LOST, &lost, sizeof(lost));
    (void)message_flush(service->socket, &service->queue);
    return has_more;
}

static int serve_flush(struct service *service, struct error *error)
{
    (void)error;
    for (int round = 0; round < HELPER_FLUSH_ROUNDS && forward_events(service); round++)
        continue;
    return 0;
}

static struct limit_counts end_sandbox(struct service *service)
{
    struct limit_counts counts = resources_end(&service->resources);
    while (forward_events(service))
        continue;
    struct slot slot;
    counts.has_other_tmp =
        programs_read_slot(&service->resources.programs, service->resources.slot, &slot) == 0 &&
        access(slot.record.run_directory, F_OK) < 0;
    resources_close(&service->resources);
    return counts;
}

static int serve_end(struct service *service, struct error *error)
{
    (void)error;
    struct limit_counts counts = service->state == STATE_LIMITING
                                     ? limit_cgroup_remove(&service->limit_cgroup)
                                     : end_sandbox(service);
    service->state = STATE_ENDED;
    buffer_add(&service->result, &counts, sizeof(counts));
    return 0;
}

struct range {
    size_t least;
    size_t most;
};

/* clang-format off */
#define NONE {0, 0}
#define SIZE_OF(name) {sizeof(struct name), sizeof(struct name)}
#define AT_LEAST(name) {sizeof(struct name), MESSAGE_MAX_BYTES}

/* All that a user without root can ask of root. Anything else ends the connection. */
static const struct request {
    enum helper_message type;
    unsigned states;
    struct range bytes;
    struct range fds;
    int (*serve)(struct service *service, struct error *error);
} requests[] = {
    {HELPER_OPEN,           STATE_NEW,                   SIZE_OF(open_request),  NONE,                   serve_open},
    {HELPER_LIMIT,          HAS_SANDBOX,                 SIZE_OF(limit_request), NONE,                   serve_limit},
    {HELPER_INSTALL,        HAS_SANDBOX,                 AT_LEAST(packed_plan),  {0, MAX_ANCHORS},       serve_install},
    {HELPER_ADMIT,          STATE_READY | STATE_RUNNING, SIZE_OF(admit_request), {1, 1 + MAX_INHERITED}, serve_admit},
    {HELPER_LIMIT_PROCESS,  STATE_NEW,                   SIZE_OF(limit_values),  {1, 1},                 serve_limit_process},
    {HELPER_FLUSH,          STATE_RUNNING,               NONE,                   NONE,                   serve_flush},
    {HELPER_END,            HAS_CGROUP,                  NONE,                   NONE,                   serve_end},
};
/* clang-format on */

static bool is_within(size_t value, struct range range)
{
    return value >= range.least && value <= range.most;
}

static const struct request *find_request(const struct message *message)
{
    for (const struct request *row = requests; row < requests + ARRAY_SIZE(requests); row++)
        if (row->type == message->type && is_within(message->body.length, row->bytes) &&
            is_within(message->fd_count, row->fds))
            return row;
    return NULL;
}

bool serve_accepts_form(const struct message *message)
{
    return find_request(message);
}

/* Gives whether to go on. */
static bool serve_request(struct service *service)
{
    int received = message_receive(service->socket, &service->request);
    if (received == -EPROTONOSUPPORT)
        message_refuse_version(service->socket, OTHER_VERSION);
    if (received < 0)
        return false;
    struct error error = {""};
    const struct request *request = find_request(&service->request);
    int result = request && request->states & service->state ? request->serve(service, &error)
                                                             : malformed(&error);
    message_reply(service->socket, result, &error, &service->result, -1);
    buffer_truncate(&service->result, 0);
    return service->state & HAS_CGROUP && result != -EPROTO;
}

void serve_launcher(int socket, const struct client_quota *quota)
{
    struct service service = {.socket = socket,
                              .peer = socket_peer(socket),
                              .quota = quota,
                              .state = STATE_NEW,
                              .resources = {.ring = {.fd = -1}}};
    socket_set_timeout(socket, REQUEST_SECONDS);
    bool goes_on = service.peer.pid > 0 && serve_request(&service);
    /* A launcher that was stopped with its command may stay so for long. */
    socket_set_timeout(socket, 0);
    for (bool is_gathering = false; goes_on;) {
        struct pollfd waits[] = {{.fd = socket, .events = POLLIN},
                                 {.fd = service.resources.ring.fd, .events = POLLIN}};
        (void)poll(waits, is_gathering ? 1 : 2, is_gathering ? RING_GATHER_MS : -1);
        is_gathering = waits[1].revents && !forward_events(&service);
        if (waits[0].revents)
            goes_on = serve_request(&service);
    }
    /* A launcher that was cut off finds this reply waiting when it sends HELPER_END. */
    if (service.state & HAS_CGROUP)
        message_reply(socket, serve_end(&service, NULL), NULL, &service.result, -1);
    caller_cgroup_free(&service.caller_cgroup);
    buffer_free(&service.result);
    buffer_free(&service.queue);
    message_free(&service.request);
}
