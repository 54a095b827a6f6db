#include "engine/operations.h"

#include <malloc.h>

enum {
    MANY_RULES = 1000
};

const struct engine_operations *engine_operations_of(enum engine_kind kind, bool audit)
{
    if (kind == KIND_BPF)
        return &bpf_operations;
    return audit ? &landlock_audit_operations : &landlock_operations;
}

int engine_open(enum engine_kind wanted, const struct engine_options *options, struct engine *out,
                struct error *error)
{
    struct slot_record record = {.uid = options->user->uid, .gid = options->user->gid};
    (void)snprintf(record.name, sizeof(record.name), "%s", options->name);
    (void)snprintf(record.run_directory, sizeof(record.run_directory), "%s",
                   options->run_directory);
    *out = (struct engine){.options = *options, .wait_fds = {-1, -1}};
    int result = helper_open(wanted, &record, &out->helper, error);
    if (result < 0)
        return result;
    const struct engine_listener *listener = &options->listener;
    out->helper->listener =
        (struct helper_listener){listener->on_kernel_event, listener->on_lost, listener->context};
    out->operations = engine_operations_of(out->helper->kind, options->audit);
    return 0;
}

int engine_install_plan(struct engine *engine, const struct policy *policy,
                        const struct gateway_routing *routing, const struct inherited_fds *fds,
                        struct error *error)
{
    struct plan_options options = {.policy = policy,
                                   .audit = engine->options.audit,
                                   .log_allowed = engine->options.log_allowed,
                                   .network_only = !engine->operations->checks_files_in_bpf,
                                   .fds = fds,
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

void assessment_free(struct assessment *assessment)
{
    string_list_free(&assessment->unenforceable);
    string_list_free(&assessment->gaps);
}
