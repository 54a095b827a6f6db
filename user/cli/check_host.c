#include "cli/check_host.h"

#include <getopt.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/check_start.h"
#include "cli/output.h"
#include "cli/output_rules.h"
#include "engine/bpf/support.h"
#include "host/fit.h"

static const char *mode_of(const struct host_scope *scope)
{
    return scope->audit ? "audit" : "enforce";
}

static void print_match(const char *label, const struct host_match *match)
{
    if (match->kind == MATCH_ALL)
        output_line("%-10s all", label);
    else if (match->kind == MATCH_USER)
        output_line("%-10s user %s (uid %u)", label, match->text, match->uid);
    else
        output_line("%-10s %s %s", label, host_match_key(match->kind), match->text);
}

static void print_text(const struct host_config *config)
{
    if (config->log_path)
        output_line("log        %s (rotated at %.6gM, %u kept)", config->log_path,
                    (double)config->log_max_bytes / (1 << 20), config->log_keep);
    if (config->metrics_path)
        output_line("metrics    %s", config->metrics_path);
    output_line("exec       at most %u sandboxes for each user", config->sandboxes_per_user);
    if (!config->scopes.count)
        output_line("scopes     none, so nothing is confined but what exec starts");
    VECTOR_FOR_EACH (scope, &config->scopes) {
        printf("\nscope      %s (%s)\n", scope->name, mode_of(scope));
        if (scope->fault)
            output_line("state      %s", host_scope_state_name(scope));
        print_match("match", &scope->match);
        VECTOR_FOR_EACH (exemption, &scope->exempt)
            print_match("exempt", exemption);
        output_line("workspace  %s", scope->policy.workspace ? scope->policy.workspace : "none");
        output_rules(&scope->policy);
    }
}

static json_t *match_as_json(const struct host_match *match)
{
    if (match->kind == MATCH_CONTAINER) {
        json_t *annotations = json_object();
        VECTOR_FOR_EACH (test, &match->annotations)
            json_object_set_new(annotations, test->key, json_of_text(test->glob));
        return json_pack("{so}", host_match_key(match->kind), annotations);
    }
    json_t *object = json_pack("{so}", host_match_key(match->kind),
                               match->text ? json_of_text(match->text) : json_true());
    if (match->kind == MATCH_USER)
        json_object_set_new(object, "uid", json_integer(match->uid));
    return object;
}

static json_t *scope_as_json(const struct host_scope *scope)
{
    json_t *exempt = json_array();
    VECTOR_FOR_EACH (exemption, &scope->exempt)
        json_array_append_new(exempt, match_as_json(exemption));
    return json_pack("{ss ss ss so so so so so}", "name", scope->name, "mode", mode_of(scope),
                     "state", host_scope_state_name(scope), "match", match_as_json(&scope->match),
                     "exempt", exempt, "workspace", json_of_text(scope->policy.workspace), "rules",
                     output_json_rules(&scope->policy), "warnings",
                     output_json_texts(&scope->policy.warnings));
}

static void print_json(const struct host_config *config)
{
    json_t *scopes = json_array();
    VECTOR_FOR_EACH (scope, &config->scopes)
        json_array_append_new(scopes, scope_as_json(scope));
    output_json(json_pack("{so sI si so si so}", "log", json_of_text(config->log_path),
                          "log_max_bytes", (json_int_t)config->log_max_bytes, "log_keep",
                          (int)config->log_keep, "metrics", json_of_text(config->metrics_path),
                          "sandboxes_per_user", (int)config->sandboxes_per_user, "scopes", scopes));
}

bool check_host_is_wanted(char **argv)
{
    bool is_wanted = false;
    for (; *argv; argv++) {
        if (!strcmp(*argv, "--help") || !strcmp(*argv, "-h"))
            return false;
        is_wanted |= !strcmp(*argv, "--config") || text_starts_with(*argv, "--config=");
    }
    return is_wanted;
}

/* Without scopes, a daemon is still of use for the landlock engine's limits. */
static int check_kernel(const struct host_config *config, struct error *error)
{
    if (!config->scopes.count || support_require_lsm(error) == 0)
        return 0;
    return error_set(
        error, EOPNOTSUPP,
        "the daemon would refuse, since it needs the bpf engine here: %s. " SUPPORT_PORTABLE_ADVICE,
        error->text);
}

static int check(const char *path, bool is_portable, struct host_config *config,
                 struct error *error)
{
    int result = fit_load_config(path, NULL, config, error);
    if (result < 0)
        return result;
    /* The daemon would start with this scope closed, but a reload fails. */
    VECTOR_FOR_EACH (scope, &config->scopes)
        if (scope->state == SCOPE_UNREADABLE)
            return error_set(error, EINVAL, "scope %s: %s", scope->name, scope->fault);
    AUTO(string_list_free) string_list faults = host_config_faults(config);
    VECTOR_FOR_EACH (fault, &faults)
        report("warning: %s", *fault);
    return is_portable ? 0 : check_kernel(config, error);
}

int check_host(int argc, char **argv)
{
    bool is_portable = check_take_portable(&argc, argv);
    static const struct option known[] = {
        {"config", required_argument, NULL, 'c'}, {"json", no_argument, NULL, 'j'}, {0}};
    const char *path = NULL;
    bool is_json = false;
    int letter = 0;
    while ((letter = getopt_long(argc, argv, ":", known, NULL)) == 'j' ||
           (letter == 'c' && !path)) {
        is_json |= letter == 'j';
        path = letter == 'c' ? optarg : path;
    }
    if (letter != -1 || optind < argc || !path) {
        report("--config takes one file, and no option but --json and --portable; write "
               "\"bpfsbx check --config FILE\"");
        return EXIT_REFUSED;
    }
    struct error error;
    AUTO(host_config_free) struct host_config config = {0};
    if (check(path, is_portable, &config, &error)) {
        report("%s", error.text);
        return EXIT_REFUSED;
    }
    (is_json ? print_json : print_text)(&config);
    return output_finish(0);
}
