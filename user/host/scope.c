#include "host/scope.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/name.h"
#include "base/path.h"
#include "base/suggest.h"
#include "host/guard.h"
#include "host/match.h"

static int read_name(const struct node *map, struct host_scope *scope, struct error *error)
{
    const struct node *name = node_get(map, "name");
    if (!name)
        return node_error(map, error, "the scope has no name; add \"name: ...\"");
    int result = node_expect_text(name, "name", error);
    if (result)
        return result;
    if (!name_is_valid(name->text))
        return node_error(name, error, "\"%.200s\" cannot name a scope; " NAME_ADVICE, name->text);
    scope->name = xstrdup(name->text);
    return 0;
}

static int read_mode(const struct node *map, struct host_scope *scope, struct error *error)
{
    static const char *const modes[] = {"audit", "enforce", NULL};
    const struct node *mode = node_get(map, "mode");
    if (!mode)
        return node_error(map, error,
                          "the scope has no mode; add \"mode: audit\" to watch, or "
                          "\"mode: enforce\"");
    int result = node_expect_text(mode, "mode", error);
    if (result)
        return result;
    scope->audit = !strcasecmp(mode->text, "audit");
    if (scope->audit || !strcasecmp(mode->text, "enforce"))
        return 0;
    AUTO_FREE char *advice = suggest_choice(mode->text, modes);
    return node_error(mode, error, "unknown mode \"%.200s\"; %s", mode->text, advice);
}

static int read_exemptions(const struct node *list, struct host_scope *scope, struct error *error)
{
    if (node_item_count(list) > HOST_MAX_EXEMPTIONS)
        return node_error(list, error, "more than %d exemptions; exempt a slice that holds several",
                          HOST_MAX_EXEMPTIONS);
    for (size_t i = 0; i < node_item_count(list); i++) {
        const struct node *item = node_item(list, i);
        if (node_get(item, "all"))
            return node_error(item, error,
                              "a scope cannot exempt all; name a user, a unit or a cgroup, or "
                              "write \"mode: audit\"");
        struct host_match *exemption = VECTOR_PUSH(&scope->exempt);
        int result = host_match_read(item, "an exemption", exemption, error);
        if (result)
            return result;
        bool is_container = exemption->kind == MATCH_CONTAINER;
        if (is_container != (scope->match.kind == MATCH_CONTAINER))
            return node_error(item, error,
                              is_container ? "only a scope of containers can exempt containers"
                                           : "a scope of containers can exempt only containers; "
                                             "write {container: {KEY: VALUE}}");
        if (is_container && !exemption->annotations.count)
            return node_error(item, error, "this exempts every container; name an annotation");
    }
    return 0;
}

int host_scope_read(const struct node *map, struct host_scope *scope, struct error *error)
{
    static const char *const keys[] = {"name",      "match",  "exempt", "mode",
                                       "workspace", "policy", NULL};
    int result = node_expect_map(map, "a scope", keys, error);
    if (result || (result = read_name(map, scope, error)))
        return result;
    const struct node *match = node_get(map, "match");
    if (!match)
        return node_error(map, error, "the scope matches nothing; add \"match: {user: NAME}\"");
    if ((result = host_match_read(match, "match", &scope->match, error)) ||
        (result = read_mode(map, scope, error)) ||
        (result = read_exemptions(node_get(map, "exempt"), scope, error)))
        return result;
    if (scope->match.kind == MATCH_ALL && !scope->audit && !scope->exempt.count)
        return node_error(match, error,
                          "enforcing on everything would leave root no way in; exempt one, as in "
                          "\"exempt: [{user: root}, {cgroup: /system.slice}]\"");
    return 0;
}

static bool is_root(const struct host_match *match)
{
    return match->kind == MATCH_USER && match->uid == 0;
}

static bool binds_logins(const struct host_scope *scope)
{
    VECTOR_FOR_EACH (exemption, &scope->exempt)
        if (is_root(exemption))
            return false;
    return !scope->audit && (scope->match.kind == MATCH_ALL || is_root(&scope->match));
}

/* Only a user's scope has a home. */
static int find_account(const struct host_match *match, struct account *out, struct error *error)
{
    *out = (struct account){.uid = (uid_t)-1, .gid = (gid_t)-1};
    if (match->kind != MATCH_USER)
        return 0;
    AUTO_FREE char *uid = xasprintf("%u", match->uid);
    return account_find(uid, out, error);
}

static int read_paths(const struct node *map, const char *directory, struct host_scope *scope,
                      struct error *error)
{
    const struct node *workspace = node_get(map, "workspace");
    const struct node *file = node_get(map, "policy");
    int result = workspace ? node_expect_text(workspace, "workspace", error) : 0;
    if (result || (file && (result = node_expect_text(file, "policy", error))))
        return result;
    if (workspace && scope->match.kind == MATCH_CONTAINER && workspace->text[0] != '/')
        return node_error(workspace, error,
                          "the workspace is a path inside each container; write it from /");
    if (workspace && !scope->workspace)
        scope->workspace = xstrdup(workspace->text);
    if (file && !scope->policy_path)
        scope->policy_path =
            strchr("/~", file->text[0]) ? xstrdup(file->text) : path_join(directory, file->text);
    return 0;
}

/* Loads the policy of `scope` into `out`, which may be the same. The request has only its basics.
 */
static int load_into(const struct host_scope *scope, struct host_policy_request request,
                     const struct host_load_options *options, struct host_scope *out,
                     struct error *error)
{
    AUTO(account_free) struct account user = {0};
    int result = find_account(&scope->match, &user, error);
    if (result)
        return result;
    struct policy_request *policy = &request.policy;
    request.file = scope->policy_path;
    policy->workspace = scope->workspace;
    policy->user = &user;
    policy->is_brief = options->is_brief;
    policy->is_for_containers = scope->match.kind == MATCH_CONTAINER;
    if (request.file)
        *VECTOR_PUSH(&policy->flags) = (struct policy_flag){"--policy", request.file};
    VECTOR_FOR_EACH (addition, &options->additions)
        if (!strcmp(addition->scope, scope->name))
            *VECTOR_PUSH(&policy->flags) = (struct policy_flag){addition->name, addition->value};
    result = options->load ? options->load(options->context, &request, out, error)
                           : host_guard_load(&request, out, error);
    free(policy->flags.items);
    return result;
}

int host_scope_load_policy(const struct node *map, const struct policy_host *host,
                           const uid_list *trusted, const struct host_load_options *options,
                           struct host_scope *scope, struct error *error)
{
    int result = read_paths(map, host->directory, scope, error);
    if (result)
        return result;
    struct host_policy_request request = {.policy.host = host, .trusted = trusted};
    result = load_into(scope, request, options, scope, error);
    if (!result && binds_logins(scope))
        *VECTOR_PUSH(&scope->policy.warnings) =
            xasprintf("scope %s binds root's login programs, so no one may be able to log in; "
                      "exempt {user: root}",
                      scope->name);
    /* An error in the policy's text already says where it is. */
    return result && error->text[0] != '/' ? node_blame(map, result, error) : result;
}

int host_scope_load_for_container(const struct host_config *config, const struct host_scope *scope,
                                  const struct host_load_options *options, struct host_scope *out,
                                  struct error *error)
{
    if (scope->fault && !scope->keeps_old_rules && scope->state != SCOPE_READ_ONLY)
        return error_set(error, EINVAL, "%s", scope->fault);
    struct policy_host host = {.directory = config->directory, .copies = &scope->policy.copies};
    struct host_policy_request request = {
        .policy = {.host = &host, .skip_warnings = true, .is_quiet = true},
        .is_in_container = true,
    };
    return load_into(scope, request, options, out, error);
}

const char *host_scope_state_name(const struct host_scope *scope)
{
    static const char *const names[] = {[SCOPE_WHOLE] = "whole",
                                        [SCOPE_READ_ONLY] = "read-only",
                                        [SCOPE_CLOSED] = "closed",
                                        [SCOPE_UNREADABLE] = "closed"};
    return scope->keeps_old_rules ? "stale" : names[scope->state];
}

char *host_scope_describe_fault(const struct host_scope *scope)
{
    return xasprintf("scope %s %s%s until this is mended and reloaded: %s", scope->name,
                     scope->keeps_old_rules ? "keeps its old rules" : "is ",
                     scope->keeps_old_rules ? "" : host_scope_state_name(scope), scope->fault);
}

void host_scope_free(struct host_scope *scope)
{
    VECTOR_FOR_EACH (exemption, &scope->exempt)
        host_match_free(exemption);
    free(scope->exempt.items);
    host_match_free(&scope->match);
    free(scope->policy_path);
    free(scope->workspace);
    free(scope->name);
    free(scope->fault);
    policy_free(&scope->policy);
}
