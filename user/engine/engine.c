#include "engine/operations.h"

#include "engine/limits/limiter.h"
#include "engine/spawner_protocol.h"

const struct engine_operations *engine_operations_of(enum engine_kind kind)
{
    return kind == KIND_BPF ? &bpf_operations : &landlock_operations;
}

static int open_bpf(struct engine *engine, bool is_required, struct error *error)
{
    const struct engine_options *options = &engine->options;
    struct slot_record record = {.uid = options->user->uid, .gid = options->user->gid};
    (void)snprintf(record.name, sizeof(record.name), "%s", options->name);
    (void)snprintf(record.run_directory, sizeof(record.run_directory), "%s",
                   options->run_directory);
    int result = is_required ? helper_open(&record, &engine->helper, error)
                             : helper_open_if_ready(&record, &engine->helper, error);
    if (result < 0)
        return result;
    const struct engine_listener *listener = &options->listener;
    engine->helper->listener =
        (struct helper_listener){listener->on_kernel_event, listener->on_lost, listener->context};
    engine->operations = &bpf_operations;
    return 0;
}

static struct limit_values limits_of(const struct policy *policy, unsigned own_tasks)
{
    const struct limits *limits = &policy->limits;
    return (struct limit_values){{
        [LIMIT_MEMORY] = limits->memory_bytes,
        [LIMIT_PIDS] = limits->pids ? limits->pids + own_tasks : 0,
        [LIMIT_MILLICPUS] = limits->millicpus,
    }};
}

int engine_open(enum engine_kind wanted, const struct engine_options *options, struct engine *out,
                struct error *error)
{
    *out = (struct engine){.options = *options, .wait_fds = {-1, -1}};
    if (wanted == KIND_BPF)
        return open_bpf(out, true, error);
    if (wanted == KIND_AUTO && open_bpf(out, false, error) == 0)
        return 0;
    out->operations = &landlock_operations;
    struct limit_values values = limits_of(options->policy, 0);
    if (limit_kinds_of(&values))
        out->limiter = limiter_open(limit_kinds_of(&values), options->policy, true);
    return 0;
}

int engine_limit(struct engine *engine, string_list *unenforceable, struct error *error)
{
    struct limit_values values = limits_of(
        engine->options.policy, engine->own_tasks + (engine->options.stays ? SPAWNER_TASKS : 0));
    if (engine->limiter)
        limiter_apply(engine->limiter, &values, engine->first_process, unenforceable);
    struct helper *helper = engine->helper;
    for (enum cgroup_limit kind = 0; helper && kind < LIMIT_COUNT; kind++) {
        uint64_t value = values.of[kind];
        int result = value ? helper->methods->limit(helper, kind, value, error) : 0;
        if (result == -EOPNOTSUPP)
            string_list_add(unenforceable, error->text);
        else if (result < 0)
            return result;
    }
    return 0;
}

int engine_lend_streams(struct engine *engine, const struct lent_streams *streams,
                        struct error *error)
{
    return engine->operations->lend ? engine->operations->lend(engine, streams, error) : 0;
}

void engine_recall_streams(struct engine *engine, uint32_t id)
{
    if (engine->operations->recall)
        engine->operations->recall(engine, id);
}

struct limit_counts engine_close(struct engine *engine)
{
    struct limit_counts counts = engine->operations->destroy(engine);
    return engine->limiter ? limiter_close(TAKE_PTR(engine->limiter)) : counts;
}

enum engine_kind engine_foresee(const struct engine_options *options)
{
    if (account_is_privileged() && programs_may_load()) {
        bool works = !support_is_ruled_out() &&
                     (support_foresee_lsm() == LSM_WORKS || support_try_lsm() == LSM_WORKS);
        return works ? KIND_BPF : KIND_LANDLOCK;
    }
    struct engine engine = {.options = *options};
    struct error ignored;
    if (open_bpf(&engine, false, &ignored) < 0)
        return KIND_LANDLOCK;
    (void)engine_close(&engine);
    return KIND_BPF;
}

bool engine_foresee_limits(const struct policy *policy, string_list *unenforceable)
{
    struct limit_values values = limits_of(policy, 0);
    if (!limit_kinds_of(&values))
        return false;
    struct limiter *limiter = limiter_open(limit_kinds_of(&values), policy, false);
    bool uses_sudo = limiter->would_use_sudo;
    limiter_list(limiter, limit_kinds_of(&values) & (uses_sudo ? limiter->absent : ~limiter->kinds),
                 unenforceable);
    (void)limiter_close(limiter);
    return uses_sudo;
}

const char *engine_describe_path(const struct landlock_support *support)
{
    if (support->has_broker)
        return support->has_namespaces ? "with namespaces and the broker"
                                       : "with the broker and no namespaces";
    return support->has_namespaces ? "with namespaces and no broker"
                                   : "with no namespaces and no broker";
}

void assessment_free(struct assessment *assessment)
{
    string_list_free(&assessment->unenforceable);
    string_list_free(&assessment->gaps);
}
