#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "cli/check_host.h"
#include "cli/check_settings.h"
#include "cli/check_start.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/output_rules.h"
#include "engine/engine.h"

static const char *const home_modes[] = {
    [HOME_FRESH] = "fresh",
    [HOME_KEPT] = "kept",
    [HOME_REAL] = "real",
};

static void print_limits(const struct limits *limits)
{
    if (limits->timeout_ms)
        output_line("timeout    %.12gs", (double)limits->timeout_ms / 1000);
    if (limits->memory_bytes)
        output_line("memory     %.12gM", (double)limits->memory_bytes / (1 << 20));
    if (limits->pids)
        output_line("pids       %" PRIu64, limits->pids);
    if (limits->millicpus)
        output_line("cpus       %g", (double)limits->millicpus / 1000);
}

static void print_texts(const char *title, const string_list *texts)
{
    if (texts->count)
        printf("\n%s\n", title);
    VECTOR_FOR_EACH (text, texts)
        output_line("  %s", *text);
}

static void print_text(const struct options *options, const struct policy *policy,
                       const struct outlook *outlook)
{
    output_line("workspace  %s", policy->workspace);
    if (outlook->engine == KIND_LANDLOCK)
        output_line("engine     landlock, %s", engine_describe_path(&outlook->landlock));
    else
        output_line("engine     bpf");
    output_line("user       %s", options->user.name);
    output_line("home       %s (%s)", policy->home, home_modes[policy->home_mode]);
    if (policy->snapshot_store)
        output_line("snapshot   in %s", policy->snapshot_store);
    if (policy->log_path)
        output_line("log        %s", policy->log_path);
    print_limits(&policy->limits);
    output_rules(policy);
    check_settings_print(policy);
    print_texts("gaps of the landlock engine", &outlook->assessment.gaps);
    print_texts("rules that it cannot enforce", &outlook->assessment.unenforceable);
}

static json_t *limit_as_json(uint64_t limit)
{
    return limit ? json_integer((json_int_t)limit) : json_null();
}

static void print_json(const struct options *options, const struct policy *policy,
                       const struct outlook *outlook)
{
    json_t *links = json_object();
    VECTOR_FOR_EACH (link, &policy->home_links) {
        json_t *name = json_of_text(link->name);
        json_object_set_new(links, json_string_value(name), json_of_text(link->target));
        json_decref(name);
    }
    json_t *limits = json_object();
    json_object_set_new(limits, "timeout_ms", limit_as_json(policy->limits.timeout_ms));
    json_object_set_new(limits, "memory_bytes", limit_as_json(policy->limits.memory_bytes));
    json_object_set_new(limits, "pids", limit_as_json(policy->limits.pids));
    json_object_set_new(limits, "millicpus", limit_as_json(policy->limits.millicpus));

    json_t *all = json_object();
    json_object_set_new(all, "workspace", json_of_text(policy->workspace));
    json_object_set_new(all, "engine", json_string(engine_operations_of(outlook->engine)->name));
    json_object_set_new(all, "namespaces", json_boolean(outlook->landlock.has_namespaces));
    json_object_set_new(all, "broker", json_boolean(outlook->landlock.has_broker));
    json_object_set_new(all, "user", json_of_text(options->user.name));
    json_object_set_new(all, "home", json_string(home_modes[policy->home_mode]));
    json_object_set_new(all, "snapshot", json_boolean(policy->takes_snapshot));
    json_object_set_new(all, "home_path", json_of_text(policy->home));
    json_object_set_new(all, "home_links", links);
    json_object_set_new(all, "git_user_name", json_of_text(policy->git_user_name));
    json_object_set_new(all, "git_user_email", json_of_text(policy->git_user_email));
    check_settings_add_json(policy, all);
    json_object_set_new(all, "log", json_of_text(policy->log_path));
    json_object_set_new(all, "limits", limits);
    json_object_set_new(all, "rules", output_json_rules(policy));
    json_object_set_new(all, "warnings", output_json_texts(&policy->warnings));
    json_object_set_new(all, "gaps", output_json_texts(&outlook->assessment.gaps));
    json_object_set_new(all, "unenforceable",
                        output_json_texts(&outlook->assessment.unenforceable));
    output_json(all);
}

static int check(const struct options *options, bool is_portable, struct error *error)
{
    if (options->help) {
        puts("Usage: bpfsbx check [OPTION...]\n"
             "       bpfsbx check --config FILE [--json] [--portable]\n\n"
             "Validates a policy, and prints the engine and each rule with its origin.\n\n"
             "      --config FILE       check a host configuration instead\n"
             "      --json              print one JSON object\n"
             "      --portable          check for another machine, which has BPF-LSM");
        options_print_help();
        return 0;
    }
    if (options->operands[0])
        return error_set(error, EINVAL, "check takes only options; for a policy file write -p %s",
                         options->operands[0]);
    AUTO(policy_free) struct policy policy = {0};
    int result = options_refuse_staying(options, "check", error);
    AUTO(outlook_free) struct outlook outlook = {0};
    if (result || (result = options_load_policy(options, &policy, error)) ||
        (result = check_start(options, &policy, is_portable, &outlook, error)))
        return result;
    (options->json ? print_json : print_text)(options, &policy, &outlook);
    (void)fflush(stdout);
    if (outlook.assessment.unenforceable.count && !options->best_effort)
        return error_set(error, ENOTSUP,
                         "exec would refuse: the landlock engine cannot enforce every rule; change "
                         "those listed, or add --best-effort");
    return 0;
}

static int run(int argc, char **argv)
{
    if (check_host_is_wanted(argv))
        return check_host(argc, argv);
    bool is_portable = check_take_portable(&argc, argv);
    struct error error;
    AUTO(options_free) struct options options = {0};
    if (options_parse(argc, argv, &options, &error) || check(&options, is_portable, &error)) {
        report("%s", error.text);
        return EXIT_REFUSED;
    }
    return output_finish(0);
}

const struct command command_check = {"check", "Validate a policy and print its rules", run};
