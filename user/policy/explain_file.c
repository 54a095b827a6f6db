#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/path.h"
#include "policy/explain.h"
#include "policy/listing.h"
#include "policy/pattern.h"
#include "policy/resolver.h"

void explanation_free(struct explanation *explanation)
{
    free(explanation->target);
    free(explanation->reason);
    free(explanation->remedy);
    *explanation = (struct explanation){0};
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

/* In a FILE_SHARED directory, an entry is the task's own only if it does not exist yet. */
static bool would_be_own(const struct policy *policy, const char *path)
{
    VECTOR_FOR_EACH (rule, &policy->files) {
        const char *below = path_below(rule->pattern.path, path);
        if (!(rule->effects & FILE_SHARED) || !below || !*below)
            continue;
        AUTO_FREE char *top = xstrndup(path, (size_t)(below - path) + strcspn(below, "/"));
        return !exists(top);
    }
    return false;
}

/* A missing file counts as public, because open(2) then gives ENOENT and not EACCES. */
static bool others_have(const char *path, mode_t right)
{
    struct stat status;
    return lstat(path, &status) == 0 ? (status.st_mode & right) != 0 : !exists(path);
}

static bool is_public(const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *directory = xstrndup(path, (size_t)(slash - path));
        if (!others_have(directory, S_IXOTH))
            return false;
    }
    return others_have(path, S_IROTH);
}

static struct file_facts facts_of(const struct policy *policy, const char *path)
{
    struct stat status = {0};
    (void)lstat(path, &status);
    struct file_facts facts = {
        .path = path,
        .is_own = would_be_own(policy, path),
        .is_public = is_public(path),
        .has_other_links = S_ISREG(status.st_mode) && status.st_nlink > 1,
    };
    if (S_ISDIR(status.st_mode))
        facts.type = FILE_TYPE_DIRECTORY;
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        facts.type = FILE_TYPE_DEVICE;
    return facts;
}

static char *reason_for(const struct policy *policy, enum file_op op,
                        const struct file_facts *facts, const struct file_verdict *verdict)
{
    const struct file_rule *rule = verdict->rule;
    if (rule) {
        AUTO_FREE char *pattern = pattern_format(&rule->pattern);
        return xasprintf("%s %s", listing_file_action(rule->effects), pattern);
    }
    const char *reason = file_reason(policy, op, facts, verdict);
    return xstrdup(reason ? reason : "no rule allows it");
}

/* To write to a directory is to make entries in it, which a shared one allows. */
static const struct file_rule *find_shared(const struct policy *policy, const char *path)
{
    VECTOR_FOR_EACH (rule, &policy->files)
        if ((rule->effects & FILE_SHARED) && pattern_matches(&rule->pattern, path))
            return rule;
    return NULL;
}

static struct file_verdict check(const struct policy *policy, enum file_op op,
                                 const struct file_facts *facts)
{
    struct file_verdict verdict = file_check(policy, op, facts);
    const struct file_rule *shared = op == FILE_OP_WRITE ? find_shared(policy, facts->path) : NULL;
    return shared && !verdict.rule ? (struct file_verdict){.rule = shared} : verdict;
}

static int resolve(const struct policy *policy, const char *path, struct resolved *out,
                   struct error *error)
{
    if (!*path || strlen(path) >= PATH_MAX)
        return error_set(error, EINVAL, "give a path of 1 to %d bytes", PATH_MAX - 1);
    bool is_in_home = policy->real_home && path[0] == '~' && (!path[1] || path[1] == '/');
    AUTO_FREE char *directory = is_in_home ? xstrdup(policy->real_home) : getcwd(NULL, 0);
    if (!directory && path[0] != '/')
        return error_set(error, ENOENT, "the current directory is gone; write the whole path");
    AUTO(resolver_free) struct resolver resolver = {0};
    *out = resolver_follow_from(&resolver, directory,
                                is_in_home ? path + 1 + strspn(path + 1, "/") : path);
    if (out->is_loop)
        return error_set(error, ELOOP, "the symlink %s is part of a loop", out->path);
    return 0;
}

/* The engine hides /proc/PID/cmdline whatever the rules say, since arguments often hold secrets. */
static bool is_command_line(const char *path)
{
    const char *below = path_below("/proc", path);
    return below && isdigit((unsigned char)*below) && !strcmp(path_name(path), "cmdline");
}

int explain_file(const struct policy *policy, enum file_op op, const char *path,
                 struct explanation *out, struct error *error)
{
    AUTO_RESOLVED struct resolved object = {0};
    int result = resolve(policy, path, &object, error);
    if (result)
        return result;
    AUTO_FREE char *own_process = xasprintf("/proc/%d", getpid());
    if (path_covers(own_process, object.path)) {
        *out = (struct explanation){
            true, xstrdup(path), "default", xstrdup("the task's own process"), NULL, false};
        return 0;
    }
    if (is_command_line(object.path)) {
        *out = (struct explanation){false,     xstrdup(object.path),
                                    "default", xstrdup("the arguments of a process outside"),
                                    NULL,      false};
        return 0;
    }

    struct file_facts facts = facts_of(policy, object.path);
    if (op == FILE_OP_WRITE && !exists(object.path))
        op = FILE_OP_CREATE;
    struct file_verdict verdict = check(policy, op, &facts);
    *out = (struct explanation){
        .allowed = !verdict.error,
        .target = xasprintf("%s%s", op == FILE_OP_CONNECT ? "unix:" : "", object.path),
        .rule = verdict.rule ? verdict.rule->origin.text : "default",
        .reason = reason_for(policy, op, &facts, &verdict),
        .remedy = file_remedy(policy, op, &facts, &verdict),
    };
    return 0;
}
