#include "policy/request/git.h"

#include <string.h>

#include "base/text.h"
#include "policy/pattern.h"
#include "policy/request/git_push.h"
#include "policy/request_path.h"

enum {
    MAX_LOGGED_REFS_BYTES = 400,
};

static const struct endpoint_of_git {
    const char *method;
    const char *ending; /* of the target, with its whole query */
    enum request_kind kind;
} endpoints[] = {
    {"GET", "/info/refs?service=git-upload-pack", REQUEST_GIT_FETCH},
    {"POST", "/git-upload-pack", REQUEST_GIT_FETCH},
    {"GET", "/info/refs?service=git-receive-pack", REQUEST_GIT_PUSH},
    {"POST", "/git-receive-pack", REQUEST_GIT_PUSH},
};

size_t git_repository_length(const char *path, size_t length)
{
    size_t ending = strlen(".git");
    return length > ending && !memcmp(path + length - ending, ".git", ending) ? length - ending
                                                                              : length;
}

static const char *after_segment(const char *at)
{
    at = strchrnul(at, '/');
    return at + (*at == '/');
}

/* '*' stays within a segment, and "**" is one segment or more. Only the latest is retried. */
static bool ref_matches(const char *pattern, const char *ref)
{
    const char *retry_pattern = NULL;
    const char *retry_ref = NULL;
    while (*ref) {
        AUTO_FREE char *glob = xstrndup(pattern, strcspn(pattern, "/"));
        if (glob_matches(glob, ref, strcspn(ref, "/"))) {
            pattern = after_segment(pattern);
            ref = after_segment(ref);
            if (!strcmp(glob, "**")) {
                retry_pattern = pattern;
                retry_ref = ref;
            }
        } else if (retry_pattern) {
            pattern = retry_pattern;
            ref = retry_ref = after_segment(retry_ref);
        } else {
            return false;
        }
    }
    return !*pattern;
}

static bool lists_ref(const struct request_rule *entry, const char *ref)
{
    VECTOR_FOR_EACH (pattern, &entry->refs)
        if (ref_matches(*pattern, ref))
            return true;
    return !entry->refs.count;
}

static void fit_updates(const struct request_rule *entry, const struct git_push *push,
                        struct request_fit *fit)
{
    struct buffer operation = {0};
    buffer_add_text(&operation, "git push");
    VECTOR_FOR_EACH (update, &push->updates) {
        if (update->deletes) {
            buffer_free(&operation);
            request_fit_refuse(fit, "a push may not delete %s", update->ref);
            return;
        }
        if (!lists_ref(entry, update->ref)) {
            buffer_free(&operation);
            fit->operation = xasprintf("git push %s", update->ref);
            fit->is_unlisted = true;
            request_fit_refuse(fit, "it is not among the rule's refs");
            return;
        }
        fit->closeness++;
        if (operation.length < MAX_LOGGED_REFS_BYTES)
            buffer_printf(&operation, " %s", update->ref);
    }
    fit->operation = buffer_take(&operation);
}

static void fit_push(const struct request_rule *entry, const struct request_facts *facts,
                     struct request_fit *fit)
{
    AUTO(git_push_free) struct git_push push = git_push_read(&facts->body, facts->content_encoding);
    if (push.problem)
        request_fit_refuse(fit, "%s", push.problem);
    else if (!push.is_complete)
        fit->outcome = FIT_NEEDS_BODY;
    else
        fit_updates(entry, &push, fit);
}

static const struct endpoint_of_git *find_endpoint(const struct request_facts *facts)
{
    for (size_t i = 0; i < ARRAY_SIZE(endpoints) && !facts->is_upgrade; i++)
        if (!strcmp(facts->method, endpoints[i].method) &&
            text_ends_with(facts->target, endpoints[i].ending))
            return &endpoints[i];
    return NULL;
}

const char *git_content_type(enum request_kind kind)
{
    return kind == REQUEST_GIT_PUSH ? "application/x-git-receive-pack-request"
                                    : "application/x-git-upload-pack-request";
}

static void fit_post(const struct request_rule *entry, const struct request_facts *facts,
                     struct request_fit *fit)
{
    fit->closeness = 1;
    /* A forge's API may take the same path as a file's name, with JSON or a form as the body. */
    if (!facts->content_type || strcmp(facts->content_type, git_content_type(entry->kind)) != 0)
        request_fit_refuse(fit, "its Content-Type is not %s", git_content_type(entry->kind));
    else if (entry->kind == REQUEST_GIT_PUSH)
        fit_push(entry, facts, fit);
    else
        fit->operation = xstrdup("git fetch");
}

void git_fit(const struct request_rule *entry, const struct request_facts *facts,
             struct request_fit *fit)
{
    const struct endpoint_of_git *endpoint = find_endpoint(facts);
    size_t length = endpoint ? strlen(facts->target) - strlen(endpoint->ending) : 0;
    /* After '?' or ';' the ending would be no part of the path that the server routes by. */
    if (!length || strcspn(facts->target, "?;") < length)
        return;
    bool pushes = endpoint->kind == REQUEST_GIT_PUSH;
    fit->kind = endpoint->kind;
    fit->outcome = FIT_ALLOWED;
    if (entry->kind != endpoint->kind ||
        !request_path_matches(entry->path, facts->target,
                              git_repository_length(facts->target, length))) {
        fit->is_unlisted = true;
        request_fit_refuse(fit, "the rule does not list this repository for that");
    } else if (!strcmp(facts->method, "POST")) {
        fit_post(entry, facts, fit);
        return;
    }
    fit->operation = xstrdup(pushes ? "git push" : "git fetch");
}
