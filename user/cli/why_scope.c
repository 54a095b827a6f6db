#include "cli/why_scope.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "host/daemon_rules.h"
#include "host/fit.h"

int why_take_scope(char **argv, struct scope_choice *out, struct error *error)
{
    char **kept = argv;
    while (*argv && strcmp(*argv, "--") != 0) {
        char *word = *argv++;
        AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
        bool is_config = !strcmp(name, "--config");
        if (!is_config && strcmp(name, "--scope") != 0) {
            *kept++ = word;
            continue;
        }
        const char **field = is_config ? &out->config : &out->name;
        const char *attached = strchr(word, '=');
        const char *value = attached ? attached + 1 : *argv;
        if (*field || !value || !*value || (!attached && *value == '-'))
            return error_set(error, EINVAL, "write --config FILE --scope NAME, once each");
        *field = value;
        argv += !attached;
    }
    while ((*kept++ = *argv++))
        continue;
    return !out->config == !out->name
               ? 0
               : error_set(error, EINVAL, "--config FILE and --scope NAME go together");
}

static int refuse_name(const struct host_config *config, const struct scope_choice *choice,
                       struct error *error)
{
    if (!config->scopes.count)
        return error_set(error, ENOENT, "%s has no scopes", choice->config);
    const char *names[HOST_MAX_SCOPES + 1] = {0};
    for (size_t i = 0; i < config->scopes.count; i++)
        names[i] = config->scopes.items[i].name;
    AUTO_FREE char *advice = suggest_choice(choice->name, names);
    return error_set(error, ENOENT, "%s has no scope \"%s\"; %s", choice->config, choice->name,
                     advice);
}

int why_load_scope(const struct scope_choice *choice, const struct options *options,
                   struct policy *out, struct error *error)
{
    VECTOR_FOR_EACH (given, &options->given)
        if (strcmp(*given, "--json") != 0)
            return error_set(error, EINVAL, "a scope's rules come from its policy, so drop %s",
                             *given);
    AUTO(host_config_free) struct host_config config = {0};
    int result = fit_load_config(choice->config, NULL, &config, error);
    if (result < 0)
        return result;
    const struct host_scope *found = host_config_find_scope(&config, choice->name);
    if (!found)
        return refuse_name(&config, choice, error);
    struct host_scope *scope = &config.scopes.items[found - config.scopes.items];
    AUTO_FREE char *fault = scope->fault ? host_scope_describe_fault(scope) : NULL;
    if (fault)
        report("warning: %s", fault);
    if (scope->audit)
        report("scope %s only audits, so what it denies is logged and still succeeds", scope->name);
    if (scope->match.kind == MATCH_CONTAINER)
        report("this follows this machine's symlinks and modes, where a container has its own");
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return error_errno(error, "cannot find this program");
    host_add_daemon_rules(scope, self);
    *out = scope->policy;
    scope->policy = (struct policy){0};
    return 0;
}
