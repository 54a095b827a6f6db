#include "engine/operations.h"

#include "engine/limits/limiter.h"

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

static struct limit_values limits_of(const struct engine *engine)
{
    const struct limits *limits = &engine->options.policy->limits;
    return (struct limit_values){{
        [LIMIT_MEMORY] = limits->memory_bytes,
        [LIMIT_PIDS] = limits->pids ? limits->pids + engine->own_tasks : 0,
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
    struct limit_values values = limits_of(out);
    if (limit_kinds_of(&values))
        out->limiter = limiter_open(limit_kinds_of(&values), options->policy, true);
    return 0;
}

int engine_limit(struct engine *engine, string_list *unenforceable, struct error *error)
{
    struct limit_values values = limits_of(engine);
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

struct limit_counts engine_close(struct engine *engine)
{
    struct limit_counts counts = engine->operations->destroy(engine);
    return engine->limiter ? limiter_close(TAKE_PTR(engine->limiter)) : counts;
}

void assessment_free(struct assessment *assessment)
{
    string_list_free(&assessment->unenforceable);
    string_list_free(&assessment->gaps);
}
