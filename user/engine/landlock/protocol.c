#include "engine/landlock/protocol.h"

#include <sys/mman.h>

#include "policy/protocol.h"
#include "policy/rule_index.h"

static void write_user(struct buffer *body, const struct account *user)
{
    field_add_number(body, user->uid);
    field_add_number(body, user->gid);
    field_add_number(body, user->is_self);
    field_add_number(body, (uint32_t)user->group_count);
    for (size_t i = 0; i < user->group_count; i++)
        field_add_number(body, user->groups[i]);
}

static const struct account *read_user(struct cursor *body)
{
    struct account *user = xcalloc(1, sizeof(*user));
    user->uid = field_number(body);
    user->gid = field_number(body);
    user->is_self = field_number(body);
    VECTOR(gid_t) groups = {0};
    FIELD_REPEAT (body)
        *VECTOR_PUSH(&groups) = field_number(body);
    user->groups = groups.items;
    user->group_count = groups.count;
    return user;
}

static void write_layout(struct buffer *body, const struct layout *layout)
{
    field_add_number(body, (uint32_t)layout->grants.count);
    VECTOR_FOR_EACH (grant, &layout->grants) {
        field_add_text(body, grant->path);
        field_add_number(body, grant->effects);
    }
    field_add_number(body, (uint32_t)layout->guards.count);
    VECTOR_FOR_EACH (guard, &layout->guards) {
        field_add_text(body, guard->path);
        field_add_number(body, guard->kind);
        field_add_text(body, guard->protection);
        field_add_text(body, guard->origin);
    }
    field_add_number(body, (uint32_t)layout->private_directories.count);
    VECTOR_FOR_EACH (path, &layout->private_directories)
        field_add_text(body, *path);
}

/* The texts point into the body. */
static void read_layout(struct cursor *body, struct layout *layout)
{
    FIELD_REPEAT (body) {
        struct grant *grant = VECTOR_PUSH(&layout->grants);
        grant->path = (char *)field_text(body);
        grant->effects = field_number(body);
    }
    FIELD_REPEAT (body) {
        struct guard *guard = VECTOR_PUSH(&layout->guards);
        guard->path = (char *)field_text(body);
        guard->kind = field_number(body);
        guard->protection = field_optional_text(body);
        guard->origin = field_text(body);
    }
    FIELD_REPEAT (body)
        *VECTOR_PUSH(&layout->private_directories) = (char *)field_text(body);
}

int init_send_setup(int socket, const struct init_options *options, const struct layout *layout)
{
    AUTO_BUFFER struct buffer body = {0};
    const int wanted[] = {options->shared, options->user_namespace, layout->disowned_etc};
    int fds[ARRAY_SIZE(wanted)];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
        field_add_number(&body, wanted[i] >= 0);
        if (wanted[i] >= 0)
            fds[count++] = wanted[i];
    }
    field_add_number(&body, (uint32_t)options->abi);
    field_add_number(&body, options->log_allowed);
    field_add_wide_number(&body, options->policy->limits.pids);
    policy_write_file_rules(&body, options->policy);
    policy_write_network_rules(
        &body, &(struct policy){.abstract_sockets = options->policy->abstract_sockets});
    write_user(&body, options->user);
    write_layout(&body, layout);
    return message_send(socket, INIT_SETUP, &body, fds, count);
}

bool init_read_setup(struct message *message, struct init_options *options, struct layout *layout)
{
    struct cursor body = fields_open(&message->body);
    int *wanted[] = {&options->shared, &options->user_namespace, &layout->disowned_etc};
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        *wanted[i] = field_number(&body) ? message->fds[count++] : -1;
    options->abi = (int)field_number(&body);
    options->log_allowed = field_number(&body);
    struct policy *policy = xcalloc(1, sizeof(*policy));
    policy->limits.pids = field_wide_number(&body);
    policy_read_file_rules(&body, policy);
    policy_read_network_rules(&body, policy);
    rule_index_build(policy);
    layout->policy = options->policy = policy;
    layout->user = options->user = read_user(&body);
    read_layout(&body, layout);
    return message->type == INIT_SETUP && count == message->fd_count && !body.overrun;
}

struct shared_state *init_map_shared(int fd, const struct layout *layout)
{
    void *shared = mmap(NULL, sizeof(struct shared_state) + layout->guards.count,
                        PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return shared == MAP_FAILED ? NULL : shared;
}

static void write_texts(struct buffer *bytes, char *const *texts)
{
    do
        field_add_text(bytes, *texts);
    while (*texts++);
}

static char *const *read_texts(struct cursor *bytes)
{
    VECTOR(char *) texts = {0};
    do
        *VECTOR_PUSH(&texts) = (char *)field_optional_text(bytes);
    while (texts.items[texts.count - 1]);
    return texts.items;
}

void init_write_request(struct buffer *bytes, const struct spawn_request *request)
{
    buffer_add(bytes, request->signal_mask, sizeof(sigset_t));
    field_add_number(bytes, request->ignores_children);
    write_texts(bytes, request->arguments);
    write_texts(bytes, request->environment);
}

bool init_read_request(const struct buffer *bytes, sigset_t *mask, struct spawn_request *out)
{
    struct cursor rest = fields_open(bytes);
    field_bytes(&rest, mask, sizeof(*mask));
    out->signal_mask = mask;
    out->ignores_children = field_number(&rest);
    out->arguments = read_texts(&rest);
    out->environment = read_texts(&rest);
    return !rest.overrun && out->arguments[0];
}

bool init_try_send(int socket, uint16_t type, const void *body, size_t size)
{
    AUTO_BUFFER struct buffer bytes = {0};
    size_t mark = message_begin(&bytes, type);
    buffer_add(&bytes, body, size);
    message_end(&bytes, mark);
    ssize_t sent = send(socket, bytes.data, bytes.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    /* The kernel queues up to 32 KiB in one piece. After a part, nothing more could be read. */
    if (sent > 0 && (size_t)sent < bytes.length)
        (void)shutdown(socket, SHUT_RDWR);
    return sent == (ssize_t)bytes.length;
}
