#include "host/config.h"

#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "host/scope.h"
#include "policy/copies.h"
#include "policy/quantity.h"

enum {
    USUAL_LOG_BYTES = 100 << 20,
    USUAL_LOG_KEEP = 5,
    MOST_LOG_KEEP = 1000,
    USUAL_SANDBOXES_PER_USER = 256,
    MOST_SANDBOXES_PER_USER = 1 << 16,
};

struct reading {
    struct policy_host host;
    uid_list trusted;
    struct host_load_options options;
};

static void reading_free(struct reading *reading)
{
    free(reading->host.directory);
    string_list_free(&reading->host.inputs);
    string_list_free(&reading->host.outputs);
    free(reading->trusted.items);
}

/* The symlink or special file that another user has put on an output's path, or NULL. */
static char *find_obstacle(const uid_list *trusted, const char *path)
{
    if (text_starts_with(path, "/dev/std"))
        return NULL;
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode) &&
        !host_trusts(trusted, status.st_uid))
        return xstrdup(path);
    return host_find_foreign_link(trusted, path);
}

static int read_output(const struct node *root, const char *key, struct reading *reading,
                       string_list *warnings, char **out, struct error *error)
{
    struct policy_host *host = &reading->host;
    const struct node *node = node_get(root, key);
    int result = node ? node_expect_text(node, key, error) : 0;
    if (result || !node)
        return result;
    if (strchr("~$", node->text[0]))
        return node_error(node, error, "~ and variables mean nothing here; write the whole path");
    *out = node->text[0] == '/' ? xstrdup(node->text) : path_join(host->directory, node->text);
    AUTO_FREE char *obstacle = find_obstacle(&reading->trusted, *out);
    if (obstacle) {
        *VECTOR_PUSH(warnings) = xasprintf(
            "%s: nothing is written to %s, since another user made %s; remove it and reload", key,
            *out, obstacle);
        free(TAKE_PTR(*out));
        return 0;
    }
    struct stat status;
    bool exists = stat(*out, &status) == 0;
    if (!*path_name(*out) || (exists && S_ISDIR(status.st_mode)))
        return node_error(node, error, "%s is a directory; name a file in it", *out);
    if (!exists || S_ISREG(status.st_mode))
        string_list_add(&host->outputs, *out);
    return 0;
}

static int read_count(const struct node *map, const char *key, unsigned most, unsigned *out,
                      struct error *error)
{
    const struct node *node = node_get(map, key);
    int result = node ? node_expect_text(node, key, error) : 0;
    if (result || !node)
        return result;
    uint64_t count = 0;
    if (quantity_parse_count(node->text, &count, error) || !count || count > most)
        return node_error(node, error, "%s cannot be \"%.200s\"; write a number from 1 to %u", key,
                          node->text, most);
    *out = (unsigned)count;
    return 0;
}

static int read_rotation(const struct node *map, struct host_config *config, struct error *error)
{
    static const char *const keys[] = {"size", "keep", NULL};
    const struct node *size = node_get(map, "size");
    int result = node_expect_map(map, "log-rotate", keys, error);
    if (result || (size && (result = node_expect_text(size, "size", error))))
        return result;
    if (size && (result = quantity_parse_size(size->text, &config->log_max_bytes, error)))
        return node_blame(size, result, error);
    return read_count(map, "keep", MOST_LOG_KEEP, &config->log_keep, error);
}

static int read_settings(const struct node *root, struct reading *reading,
                         struct host_config *config, struct error *error)
{
    static const char *const keys[] = {
        "version", "log", "log-rotate", "metrics", "sandboxes-per-user", "scopes", NULL};
    int result = node_expect_map(root, "the host configuration", keys, error);
    if (result || (result = node_expect_version(root, "the host configuration", error)) ||
        (result = read_output(root, "log", reading, &config->warnings, &config->log_path, error)) ||
        (result = read_output(root, "metrics", reading, &config->warnings, &config->metrics_path,
                              error)) ||
        (result = read_rotation(node_get(root, "log-rotate"), config, error)))
        return result;
    if (config->log_path && config->metrics_path && !strcmp(config->log_path, config->metrics_path))
        return node_error(node_get(root, "metrics"), error,
                          "the metrics would replace the log; give them a file of their own");
    return read_count(root, "sandboxes-per-user", MOST_SANDBOXES_PER_USER,
                      &config->sandboxes_per_user, error);
}

static int read_scopes(const struct node *list, struct host_config *config, struct error *error)
{
    if (node_item_count(list) > HOST_MAX_SCOPES)
        return node_error(list, error, "more than %d scopes; match a slice that holds several",
                          HOST_MAX_SCOPES);
    for (size_t i = 0; i < node_item_count(list); i++) {
        struct host_scope *scope = VECTOR_PUSH(&config->scopes);
        int result = host_scope_read(node_item(list, i), scope, error);
        if (result)
            return result;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (!strcmp(config->scopes.items[earlier].name, scope->name))
                return node_error(node_get(node_item(list, i), "name"), error,
                                  "the scope on line %zu is called %s too; rename one",
                                  node_item(list, earlier)->line, scope->name);
    }
    return 0;
}

static int load_each_policy(const struct node *list, const struct reading *reading,
                            struct host_config *config, struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < config->scopes.count && !result; i++)
        result = host_scope_load_policy(node_item(list, i), &reading->host, &reading->trusted,
                                        &reading->options, &config->scopes.items[i], error);
    return result;
}

/* No scope may change another's policy either, and only loading tells which files those are. */
static int load_policies(const struct node *list, struct reading *reading,
                         struct host_config *config, struct error *error)
{
    struct policy_host *host = &reading->host;
    int result = load_each_policy(list, reading, config, error);
    if (result || config->scopes.count < 2)
        return result;
    VECTOR_FOR_EACH (scope, &config->scopes)
        VECTOR_FOR_EACH (source, &scope->policy.sources)
            if (!string_list_has(&host->inputs, *source))
                string_list_add(&host->inputs, *source);
    return load_each_policy(list, reading, config, error);
}

static int read_file(const char *path, struct reading *reading, struct host_config *config,
                     struct node *root, struct error *error)
{
    struct policy_host *host = &reading->host;
    AUTO_BUFFER struct buffer bytes = {0};
    host->copies = reading->options.copies;
    if (copies_read(host->copies, path, DOCUMENT_MAX_BYTES, &bytes) < 0)
        return error_errno(error, "cannot read the host configuration %s", path);
    AUTO_FREE char *current = path[0] == '/' ? NULL : getcwd(NULL, 0);
    if (path[0] != '/' && !current)
        return error_errno(error, "cannot find the current directory");
    AUTO_FREE char *whole = current ? path_join(current, path) : xstrdup(path);
    host->directory = path_parent(whole);
    reading->trusted = host_trusted_users(whole);
    config->directory = xstrdup(host->directory);
    struct stat status = {0};
    if (copies_stat(host->copies, path, &status) == 0 && S_ISREG(status.st_mode))
        string_list_add(&host->inputs, whole);
    copies_add(&config->copies, path, &status, &bytes);
    return document_parse(path, buffer_text(&bytes), bytes.length, root, error);
}

int host_config_load(const char *path, const struct host_load_options *options,
                     struct host_config *out, struct error *error)
{
    AUTO(reading_free) struct reading reading = {0};
    if (options)
        reading.options = *options;
    AUTO(node_free) struct node root = {0};
    AUTO(host_config_free)
    struct host_config config = {
        .log_max_bytes = USUAL_LOG_BYTES,
        .log_keep = USUAL_LOG_KEEP,
        .sandboxes_per_user = USUAL_SANDBOXES_PER_USER,
    };
    int result = read_file(path, &reading, &config, &root, error);
    const struct node *scopes = node_get(&root, "scopes");
    if (result || (result = read_settings(&root, &reading, &config, error)) ||
        (result = read_scopes(scopes, &config, error)) ||
        (!reading.options.skips_policies &&
         (result = load_policies(scopes, &reading, &config, error))))
        return result;
    *out = config;
    config = (struct host_config){0};
    return 0;
}

void host_config_free(struct host_config *config)
{
    VECTOR_FOR_EACH (scope, &config->scopes)
        host_scope_free(scope);
    free(config->scopes.items);
    string_list_free(&config->warnings);
    file_copies_free(&config->copies);
    free(config->directory);
    free(config->log_path);
    free(config->metrics_path);
    *config = (struct host_config){0};
}

const struct host_scope *host_config_find_scope(const struct host_config *config, const char *name)
{
    VECTOR_FOR_EACH (scope, &config->scopes)
        if (!strcmp(scope->name, name))
            return scope;
    return NULL;
}

string_list host_config_faults(const struct host_config *config)
{
    string_list faults = {0};
    VECTOR_FOR_EACH (warning, &config->warnings)
        string_list_add(&faults, *warning);
    VECTOR_FOR_EACH (scope, &config->scopes)
        if (scope->fault)
            *VECTOR_PUSH(&faults) = host_scope_describe_fault(scope);
    return faults;
}
