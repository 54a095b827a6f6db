/* Reading the configuration, at the start and for a reload, and what stays when that fails. */
#include <string.h>

#include "daemon/loader.h"
#include "host/daemon_rules.h"
#include "host/last_good.h"

static void free_config(struct host_config **config)
{
    if (*config)
        host_config_free(*config);
    free(*config);
}

void daemon_switch_log(struct daemon *daemon, struct log_file log)
{
    for (size_t i = 0; i < MAX_SCOPES; i++)
        if (daemon->scopes[i])
            logger_switch(daemon->scopes[i]->sink.logger, log.fd);
    CONTAINERS_FOR_EACH (container, &daemon->containers)
        if (container->rules.name)
            logger_switch(container->sink.logger, log.fd);
    log_file_close(&daemon->log);
    daemon->log = log;
}

/* If this scope's policy did not load, gives the scope in force whose rules it keeps, or NULL. */
static struct host_scope *find_kept_scope(const struct daemon *daemon,
                                          const struct host_scope *scope)
{
    if (!daemon->config || scope->state != SCOPE_UNREADABLE)
        return NULL;
    VECTOR_FOR_EACH (old, &daemon->config->scopes)
        if (!strcmp(old->name, scope->name))
            return old;
    return NULL;
}

/* A policy that is kept belongs to both configurations until unshare_policies. */
static void complete_scopes(const struct daemon *daemon, struct host_config *config)
{
    VECTOR_FOR_EACH (scope, &config->scopes) {
        const struct host_scope *old = find_kept_scope(daemon, scope);
        VECTOR_FOR_EACH (warning, &scope->policy.warnings)
            report("warning: %s", *warning);
        host_add_daemon_rules(scope, daemon->cli_path);
        if (!old)
            continue;
        policy_free(&scope->policy);
        scope->policy = old->policy;
        scope->keeps_old_rules = old->state != SCOPE_UNREADABLE || old->keeps_old_rules;
    }
}

/* Takes each kept policy out of the configuration that is about to be freed. */
static void unshare_policies(const struct daemon *daemon, struct host_config *config,
                             bool is_in_force)
{
    VECTOR_FOR_EACH (scope, &config->scopes) {
        struct host_scope *old = find_kept_scope(daemon, scope);
        if (old)
            (is_in_force ? old : scope)->policy = (struct policy){0};
    }
}

/* Fails if the named scope's policy did not load, or any scope's if the name is NULL. */
static int check_policies_were_read(const struct host_config *config, const char *name,
                                    struct error *error)
{
    VECTOR_FOR_EACH (scope, &config->scopes) {
        if (scope->state != SCOPE_UNREADABLE || (name && strcmp(name, scope->name) != 0))
            continue;
        AUTO_FREE char *fault = host_scope_describe_fault(scope);
        return error_set(error, EINVAL, "%s", fault);
    }
    return 0;
}

/* Otherwise nothing would be enforced after a boot. */
static bool load_last_good(const struct daemon *daemon, struct host_config *config)
{
    AUTO(file_copies_free) file_copies copies = {0};
    struct error ignored;
    host_config_free(config);
    if (!last_good_read(&copies) || strcmp(copies.items[0].path, daemon->config_path) != 0 ||
        loader_load_config(daemon, &copies, config, &ignored) < 0)
        return false;
    VECTOR_FOR_EACH (scope, &config->scopes)
        scope->keeps_old_rules = true;
    return true;
}

static void announce_fallback(struct daemon *daemon)
{
    AUTO_FREE char *status = xasprintf("STATUS=%.*s", (int)strcspn(daemon->fallback_cause, "\n"),
                                       daemon->fallback_cause);
    daemon_notify(status);
    struct warning_event warning = {"last-good-config", daemon->config_path,
                                    daemon->fallback_cause};
    for (size_t i = 0; i < MAX_SCOPES; i++)
        if (daemon->scopes[i])
            event_sink_warning(&daemon->scopes[i]->sink, &warning);
}

/* Takes the configuration, and leaves the one to be freed in its place. */
static int put_in_force(struct daemon *daemon, struct host_config **next, struct error *error)
{
    struct host_config *config = *next;
    /* Any user can fill a disk, and the scopes matter more than their log. */
    struct log_file log;
    if (log_file_open(config->log_path, &log, error) < 0)
        *VECTOR_PUSH(&config->warnings) =
            xasprintf("%s; decisions are lost until it opens", error->text);
    complete_scopes(daemon, config);
    daemon_switch_log(daemon, log);

    int result = daemon_apply(daemon, config, true, error);
    unshare_policies(daemon, config, result == 0);
    if (result == 0) {
        *next = daemon->config;
        daemon->config = config;
        return 0;
    }
    /* The kernel still has the old rules, but gateways and containers may have the new. */
    struct error second;
    if (daemon->config && log_file_open(daemon->config->log_path, &log, &second) == 0)
        daemon_switch_log(daemon, log);
    if (daemon->config && daemon_apply(daemon, daemon->config, true, &second) < 0)
        report("%s", second.text);
    return result;
}

static int load(struct daemon *daemon, struct error *error)
{
    AUTO(free_config) struct host_config *config = xcalloc(1, sizeof(*config));
    AUTO_FREE char *fallback = NULL;
    int result = loader_load_config(daemon, NULL, config, error);
    if (result < 0 && (daemon->config || !load_last_good(daemon, config)))
        return result;
    if (result < 0) {
        fallback = xasprintf("the last good configuration is in force, and not the file, until "
                             "this is mended and reloaded: %s",
                             error->text);
        string_list_add(&config->warnings, fallback);
    }
    if ((result = put_in_force(daemon, &config, error)) < 0)
        return result;
    if (daemon->fallback_cause)
        daemon_notify("STATUS=");
    free(daemon->fallback_cause);
    if ((daemon->fallback_cause = TAKE_PTR(fallback)))
        announce_fallback(daemon);
    else if (last_good_save(daemon->config, error) < 0)
        string_list_add(&daemon->config->warnings, error->text);
    AUTO(string_list_free) string_list faults = host_config_faults(daemon->config);
    VECTOR_FOR_EACH (fault, &faults)
        report("warning: %s", *fault);
    return 0;
}

int daemon_load(struct daemon *daemon, struct error *error)
{
    if (daemon->watches)
        watch_begin(&daemon->watch, daemon->config_path, daemon->config);
    int result = load(daemon, error);
    if (daemon->watches)
        watch_end(&daemon->watch, daemon->config, result < 0 || daemon->fallback_cause);
    return result;
}

static void drop_additions(host_additions *additions, size_t kept)
{
    while (additions->count > kept) {
        const struct host_addition *last = &additions->items[--additions->count];
        free(last->scope);
        free(last->name);
        free(last->value);
    }
}

int daemon_reload(struct daemon *daemon, const string_list *words, struct error *error)
{
    size_t before = daemon->additions.count;
    AUTO(string_list_free) string_list added = {0};
    for (size_t i = 1; words && i + 1 < words->count; i += 2) {
        *VECTOR_PUSH(&daemon->additions) = (struct host_addition){
            xstrdup(words->items[0]), xstrdup(words->items[i]), xstrdup(words->items[i + 1])};
        string_list_add(&added, words->items[i]);
        string_list_add(&added, words->items[i + 1]);
    }
    *VECTOR_PUSH(&added) = NULL;
    int result = daemon_load(daemon, error);
    if (result < 0)
        report("the old configuration stays in force: %s", error->text);
    else
        result = check_policies_were_read(daemon->config, words ? words->items[0] : NULL, error);
    if (result < 0)
        drop_additions(&daemon->additions, before);
    daemon->reloads[result == 0]++;
    for (size_t i = 0; i < MAX_SCOPES; i++) {
        struct scope *scope = daemon->scopes[i];
        if (scope)
            event_sink_reload(
                &scope->sink,
                &(struct reload_event){
                    .added = words && !strcmp(words->items[0], scope->name) ? added.items : NULL,
                    .error = result < 0 ? error->text : NULL});
    }
    return result;
}
