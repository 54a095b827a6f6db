#include "engine/landlock/start.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/path.h"
#include "base/sibling.h"
#include "engine/landlock/assess.h"
#include "engine/landlock/assess_network.h"
#include "engine/landlock/mounts.h"
#include "engine/landlock/namespaces.h"
#include "engine/landlock/orphans.h"

/* What the child needs to become init. */
struct init_start {
    const struct engine_options *options;
    const struct landlock_mode *mode;
    int program; /* opened first, since a private /tmp or the change of user may hide its path */
    int socket;
    int temp;
};

/* Gives the program's new number. Each is first moved clear of the numbers that init expects. */
static int place_descriptors(const struct init_start *start, int queues)
{
    int fds[] = {start->socket, start->temp, queues, start->program};
    _Static_assert(INIT_TEMP == INIT_SOCKET + 1 && INIT_QUEUES == INIT_SOCKET + 2, "as in fds");
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
        if (fds[i] >= 0 && (fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, INIT_QUEUES + 1)) < 0)
            return -1;
    if (close_range(INIT_SOCKET, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return -1;
    for (int number = INIT_SOCKET; number <= INIT_QUEUES; number++)
        if (fds[number - INIT_SOCKET] >= 0 && dup2(fds[number - INIT_SOCKET], number) < 0)
            return -1;
    return fds[ARRAY_SIZE(fds) - 1];
}

/* exec(2) with no environment leaves nothing of the launcher's memory in init. */
static int become_init(void *context, struct error *error)
{
    const struct init_start *start = context;
    const struct engine_options *options = start->options;
    const struct policy *private = landlock_has_private_temp(start->mode) ? options->policy : NULL;
    int queues = -1;
    int result =
        start->mode->has_namespaces ? mounts_make(private, options->user, &queues, error) : 0;
    if (result < 0 || (result = account_become(options->user, error)) < 0)
        return result;
    int program = place_descriptors(start, queues);
    if (program >= 0)
        fexecve(program, (char *[]){"bpfsbx-init", NULL}, (char *[]){NULL});
    return error_errno(error, "cannot run bpfsbx-init");
}

/* Namespaces only make reads faster, so if any step of theirs is refused the broker does without.
 */
static pid_t spawn_init(struct init_start *start, struct landlock_mode *mode, struct error *error)
{
    if (!mode->audit) {
        mode->has_namespaces = true;
        mode->brokers_reads = mode->has_broker && landlock_must_broker_reads(start->options);
        pid_t init = namespaces_spawn(true, become_init, start, error);
        if (init > 0)
            return init;
    }
    int result = orphans_adopt();
    if (result < 0)
        return error_set(error, -result, "cannot become a subreaper: %s", strerror(-result));
    mode->has_namespaces = false;
    mode->brokers_reads = mode->has_broker;
    return namespaces_spawn(false, become_init, start, error);
}

static int start_process(struct engine *engine, struct error *error)
{
    struct landlock_state *state = engine->state;
    AUTO_CLOSE int program = sibling_open("bpfsbx-init", error);
    if (program < 0)
        return program;
    AUTO_FREE char *above = path_parent(engine->options.run_directory);
    AUTO_CLOSE int temp = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (temp < 0)
        return error_errno(error, "cannot open %s", above);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot prepare for bpfsbx-init");
    state->link.socket = ends[0];
    AUTO_CLOSE int init_end = ends[1];
    struct init_start start = {&engine->options, &state->mode, program, init_end, temp};
    pid_t init = spawn_init(&start, &state->mode, error);
    if (init < 0)
        return init;
    state->init = init;
    return 0;
}

static int send_setup(struct engine *engine, const struct gateway_routing *routing, int shared,
                      struct error *error)
{
    const struct engine_options *options = &engine->options;
    const struct landlock_state *state = engine->state;
    AUTO_BUFFER struct buffer body = {0};
    init_write_options(&body, &(struct init_options){
                                  .mode = state->mode,
                                  .log_allowed = options->log_allowed,
                                  .stays = options->stays,
                                  .reports_changes = options->reports_changes,
                                  .has_task_limit = options->policy->limits.pids != 0,
                                  .run_directory = options->run_directory,
                              });
    init_write_rules(&body, options->policy, routing);
    return link_set_up(&state->link, &body, shared, error);
}

int landlock_start_init(struct engine *engine, const struct gateway_routing *routing,
                        struct error *error)
{
    struct landlock_state *state = engine->state;
    struct landlock_support support;
    int result = landlock_probe_quickly(&support, error);
    if (result < 0)
        return result;
    if (!support.has_broker &&
        (!engine->options.best_effort || engine->options.audit || engine->options.reports_changes))
        return error_set(error, EOPNOTSUPP, "the broker cannot run, because %s",
                         support.why_no_broker.text);
    state->mode = (struct landlock_mode){
        .abi = support.abi,
        .has_broker = support.has_broker,
        .can_copy_fds = support.can_copy_fds,
        .has_gateway = routing->gateways[0].relay != 0,
        .sees_arrivals = landlock_sees_arrivals(engine->options.policy, engine->options.audit),
        .audit = engine->options.audit};
    AUTO_CLOSE int shared = memfd_create("bpfsbx-shared", MFD_CLOEXEC);
    if (shared < 0 || ftruncate(shared, sizeof(struct shared_state)) < 0 ||
        !(state->link.shared = init_map_shared(shared)))
        return error_errno(error, "cannot share memory with bpfsbx-init");
    result = start_process(engine, error);
    return result < 0 ? result : send_setup(engine, routing, shared, error);
}
