/* Giving a running sandbox a policy that was read again, with more options. */
#include <string.h>
#include <sys/stat.h>

#include "policy/pattern.h"
#include "sandbox/gateway/settings.h"
#include "sandbox/state.h"
#include "workspace/private_home.h"
#include "workspace/workspace.h"

static void add_flags(struct policy_request *request, char *const *words, size_t count)
{
    for (size_t i = 0; i + 1 < count; i += 2)
        *VECTOR_PUSH(&request->flags) = (struct policy_flag){words[i], words[i + 1]};
}

/* The base finds what to protect by looking at the workspace, which the task has had its hands on.
 */
static void keep_protections(const struct policy *old, struct policy *policy)
{
    VECTOR_FOR_EACH (rule, &old->files) {
        if (!rule->protection || workspace_lifts(policy->unprotected, rule->protection))
            continue;
        struct file_rule kept = *rule;
        kept.pattern.path = xstrdup(rule->pattern.path);
        kept.pattern.name = rule->pattern.name ? xstrdup(rule->pattern.name) : NULL;
        kept.origin.text = xstrdup(rule->origin.text);
        memset(&kept.except, 0, sizeof(kept.except));
        *VECTOR_PUSH(&policy->files) = kept;
    }
}

static int read_again(const struct sandbox *sandbox, const struct policy_request *request,
                      struct policy *out, struct error *error)
{
    struct stat status;
    VECTOR_FOR_EACH (flag, &request->flags)
        if (!strcmp(flag->name, "--policy") && stat(flag->value, &status) == 0 &&
            !S_ISREG(status.st_mode))
            return error_set(error, ESPIPE, "%s is not a file, so it cannot be read again",
                             flag->value);
    const struct account *caller = sandbox->options->caller;
    int result = account_assume(caller, error);
    if (result == 0)
        result = policy_load(request, out, error);
    account_resume(caller);
    if (result == 0)
        keep_protections(sandbox->options->policy, out);
    return result;
}

/* The rules that only the command's own start can apply. */
static void add_start_up_rules(struct buffer *out, const struct policy *policy)
{
    buffer_add(out, &policy->limits, sizeof(policy->limits));
    buffer_add(out, &policy->home_mode, sizeof(policy->home_mode));
    buffer_add(out, &policy->takes_snapshot, sizeof(policy->takes_snapshot));
    /* The base's variables follow the user's settings, which a reload leaves alone. */
    VECTOR_FOR_EACH (rule, &policy->env)
        if (!rule->origin.is_base)
            buffer_printf(out, "%s%s%s%c", rule->name, rule->value ? "=" : "",
                          rule->value ? rule->value : "", 0);
    VECTOR_FOR_EACH (credential, &policy->credentials) {
        buffer_printf(out, "%s%c%s%c%s%c%s%c%s%c", credential->name, 0,
                      credential->variable ? credential->variable : "", 0,
                      credential->file ? credential->file : "", 0, credential->header, 0,
                      credential->format, 0);
        buffer_add(out, &credential->refresh_ms, sizeof(credential->refresh_ms));
        VECTOR_FOR_EACH (word, &credential->command)
            buffer_printf(out, "%s%c", *word, 0);
    }
}

static void add_pattern(struct buffer *out, uint32_t effects, const struct path_pattern *pattern)
{
    AUTO_FREE char *text = pattern_format(pattern);
    buffer_printf(out, "%u %s%c", effects, text, 0);
}

/* A `unix:` rule is kept among the file rules, and one that denies is like any other denial. */
static bool is_network_rule(const struct file_rule *rule)
{
    struct stat status;
    return rule->effects == FILE_CONNECT ||
           (rule->effects == FILE_DENY && !rule->pattern.name &&
            lstat(rule->pattern.path, &status) == 0 && S_ISSOCK(status.st_mode));
}

static void add_file_rules(struct buffer *out, const struct policy *policy)
{
    buffer_add(out, &policy->unprotected, sizeof(policy->unprotected));
    VECTOR_FOR_EACH (rule, &policy->files) {
        if (rule->origin.is_base || is_network_rule(rule))
            continue;
        add_pattern(out, rule->effects, &rule->pattern);
        VECTOR_FOR_EACH (except, &rule->except)
            add_pattern(out, 0, except);
    }
    /* A file that the task can change would let it widen its own sandbox at the next reload. */
    VECTOR_FOR_EACH (source, &policy->sources)
        buffer_printf(out, "%s%c", *source, 0);
}

static bool differ(void (*add)(struct buffer *, const struct policy *), const struct policy *one,
                   const struct policy *other)
{
    AUTO_BUFFER struct buffer first = {0};
    AUTO_BUFFER struct buffer second = {0};
    add(&first, one);
    add(&second, other);
    return first.length != second.length ||
           memcmp(buffer_text(&first), buffer_text(&second), first.length) != 0;
}

static int check_applicable(const struct sandbox *sandbox, const struct policy *policy,
                            struct error *error)
{
    const struct policy *first = sandbox->options->policy;
    if (differ(add_start_up_rules, first, policy))
        return error_set(error, EINVAL,
                         "the home, variables, credentials, limits and a snapshot "
                         "are set at the start, and need a new sandbox");
    if (!sandbox->engine.operations->updates_files && !sandbox->options->audit &&
        differ(add_file_rules, first, policy))
        return error_set(
            error, EOPNOTSUPP,
            "the landlock engine can take no new policy file, and change only network rules, "
            "in a running sandbox");
    return 0;
}

int sandbox_update_gateway(struct sandbox *sandbox, const struct policy *policy,
                           struct error *error)
{
    const struct sandbox_options *options = sandbox->options;
    struct gateway_link **gateway = &sandbox->sink.gateways[0];
    if (*gateway)
        return gateway_reload(*gateway, policy, error);
    if (!gateway_is_needed(policy, options->audit))
        return 0;
    struct gateway_options start = {
        .policy = policy,
        .user = options->user,
        .caller = options->caller,
        .environment = environ,
        .directory = options->request->run_directory,
        .audit = options->audit,
        .report_allowed = options->log_allowed,
        .has_broker = sandbox->engine.operations->has_broker,
        /* Only a single command may be over before it needs a CA. */
        .defers_authority = !sandbox->is_open && !options->request->spawner,
        .watcher = {options->request->spawner ? socket_owner_find_task : NULL, questions_take,
                    sandbox},
    };
    return gateway_start(&start, gateway, error);
}

static int switch_to(struct sandbox *sandbox, const struct policy *policy, struct error *error)
{
    const struct sandbox_options *options = sandbox->options;
    int result = account_assume(options->user, error);
    if (result == 0 && !options->audit)
        result = home_populate(policy, error);
    if (result == 0 && sandbox->sink.recorder)
        recorder_update(sandbox->sink.recorder, policy);
    account_resume(options->user);
    if (result < 0)
        return result;
    /* The kernel's waiting events name their rules by place in the old policy. */
    struct helper *helper = sandbox->engine.helper;
    if (helper)
        (void)helper->methods->drain(helper);
    result = sandbox_update_gateway(sandbox, policy, error);
    struct gateway_routing routing = event_sink_routing(&sandbox->sink);
    if (result == 0)
        result = sandbox->engine.operations->update(&sandbox->engine, policy, &routing, error);
    struct error ignored;
    if (result < 0 && sandbox->sink.gateways[0])
        (void)gateway_reload(sandbox->sink.gateways[0], sandbox_policy(sandbox), &ignored);
    return result;
}

/* A process finds the CA through variables, which it got only if its policy inspected. */
static void warn_of_new_authority(const struct sandbox *sandbox, const struct policy *policy,
                                  struct buffer *warnings)
{
    const struct sandbox_options *options = sandbox->options;
    if (options->audit || !gateway_inspects(policy) || gateway_inspects(options->policy) ||
        gateway_inspects(sandbox_policy(sandbox)))
        return;
    buffer_printf(
        warnings,
        "%sprocesses that already run, and their children, will not trust an inspected "
        "host until SSL_CERT_FILE or their own setting names %s/ca-bundle.crt%c",
        options->request->spawner ? "new commands of exec --in trust the sandbox's CA, but " : "",
        options->request->run_directory, 0);
}

int sandbox_update(struct sandbox *sandbox, char *const *words, size_t count,
                   struct buffer *warnings, struct error *error)
{
    struct policy_request request = *sandbox->options->request;
    memset(&request.flags, 0, sizeof(request.flags));
    VECTOR_FOR_EACH (flag, &sandbox->options->request->flags)
        *VECTOR_PUSH(&request.flags) = *flag;
    add_flags(&request, sandbox->added.items, sandbox->added.count);
    add_flags(&request, words, count);
    request.workspace = sandbox->options->policy->workspace;

    struct policy *policy = xcalloc(1, sizeof(*policy));
    int result = read_again(sandbox, &request, policy, error);
    if (result == 0)
        result = check_applicable(sandbox, policy, error);
    if (result == 0)
        result = outside_program_check(&sandbox->questions.program, policy, error);
    if (result == 0)
        result = switch_to(sandbox, policy, error);
    free(request.flags.items);
    if (result == 0) {
        warn_of_new_authority(sandbox, policy, warnings);
        struct policy *old = sandbox->updated;
        sandbox->sink.decoder.policy = sandbox->updated = policy;
        policy = old;
        for (size_t i = 0; i < count - count % 2; i++)
            string_list_add(&sandbox->added, words[i]);
    }
    if (policy)
        policy_free(policy);
    free(policy);
    return result;
}
