/* The bpf engine: one plan holds every rule, and commands are the launcher's children. */
#include "engine/operations.h"

#include <malloc.h>

#include "engine/bpf/child.h"

enum {
    MANY_RULES = 1000
};

static int assess(const struct policy *policy, bool audit, struct assessment *out,
                  struct error *error)
{
    (void)policy;
    (void)audit;
    (void)error;
    *out = (struct assessment){0};
    return 0;
}

static int install_plan(struct engine *engine, const struct policy *policy,
                        const struct gateway_routing *routing, struct error *error)
{
    struct plan_options options = {.policy = policy,
                                   .audit = engine->options.audit,
                                   .log_allowed = engine->options.log_allowed,
                                   .stays = engine->options.stays,
                                   .reports_changes = engine->options.reports_changes,
                                   .routing = *routing};
    struct compiled_plan *plan;
    int result = plan_compile(&options, &plan, error);
    if (result == 0)
        result = engine->helper->methods->install(engine->helper, plan, error);
    /* Reading and compiling a long policy takes more memory than keeping it. */
    if (policy->files.count + policy->addresses.count + policy->names.count > MANY_RULES)
        malloc_trim(0);
    return result;
}

static int update(struct engine *engine, const struct policy *policy,
                  const struct gateway_routing *routing, struct error *error)
{
    /* The first command's canary must meet the first plan, which learns the launcher from it. */
    if (!engine->helper->is_proven)
        return error_set(error, EAGAIN, "a sandbox cannot be reloaded before its first command");
    return install_plan(engine, policy, routing, error);
}

static int create(struct engine *engine, const struct gateway_routing *routing, struct error *error)
{
    return install_plan(engine, engine->options.policy, routing, error);
}

static void flush(struct engine *engine)
{
    engine->helper->methods->flush(engine->helper);
}

static struct limit_counts destroy(struct engine *engine)
{
    free(engine->children.items);
    struct helper *helper = TAKE_PTR(engine->helper);
    return helper->methods->close(helper);
}

const struct engine_operations bpf_operations = {
    .name = "bpf",
    .updates_files = true,
    .assess = assess,
    .create = create,
    .enter = child_enter,
    .flush = flush,
    .signal = child_signal,
    .next_event = child_next_event,
    .update = update,
    .destroy = destroy,
};
