#include "workspace/file_rules.h"

#include <string.h>

#include "base/path.h"
#include "policy/read/path_syntax.h"
#include "workspace/base_rules.h"
#include "workspace/home_links.h"
#include "workspace/path_warnings.h"
#include "workspace/writable.h"

void file_rules_find_writable(struct policy_builder *builder)
{
    VECTOR_FOR_EACH (written, &builder->written) {
        const struct path_pattern *pattern = &written->rule.pattern;
        if (!(written->rule.effects & FILE_WRITE))
            continue;
        AUTO_RESOLVED struct resolved root = resolver_follow(&builder->resolver, pattern->path);
        writable_add(builder, root.path, pattern->name, pattern->any_depth);
    }
}

/* Moves the rule into the policy, at its real path. */
static struct file_rule *adopt(struct policy_builder *builder, struct file_rule *rule,
                               const char *path)
{
    struct file_rule *adopted = VECTOR_PUSH(&builder->policy.files);
    *adopted = *rule;
    *rule = (struct file_rule){.pattern.path = adopted->pattern.path};
    adopted->pattern.path = xstrdup(path);
    return adopted;
}

static uint32_t device_effects(const struct file_rule *grant)
{
    const char *below = path_below("/dev", grant->pattern.path);
    if (!below || (!*below && !grant->pattern.name) || !(grant->effects & FILE_READ))
        return 0;
    return grant->effects & FILE_WRITE ? FILE_DEVICE_READ | FILE_DEVICE_WRITE : FILE_DEVICE_READ;
}

static int resolve_grant(struct policy_builder *builder, struct written_rule *written,
                         const struct resolved *target, struct error *error)
{
    int result = writable_check_links(builder, target, error);
    /* A profile's missing write grant stays, since a tool creates its cache at first use. */
    bool is_absent = !target->mode && !(written->rule.effects & FILE_WRITE);
    if (written->is_profile && (result || is_absent || base_is_too_wide(builder, target->path)))
        return 0;
    /* Otherwise one task's symlink would keep every scope from loading at the next boot. */
    if (result && builder->request->host) {
        builder_warn(builder, WARN_CHECK, "%s: the grant is left out: %s",
                     written->rule.origin.text, error->text);
        return 0;
    }
    if (result)
        return result;

    struct file_rule *grant = adopt(builder, &written->rule, target->path);
    grant->effects |= device_effects(grant);
    home_add_link(builder, grant, written->rule.pattern.path);
    bool is_device = S_ISCHR(target->mode) || S_ISBLK(target->mode);
    if ((grant->effects & FILE_WRITE) && !grant->pattern.name && !is_device)
        writable_anchor(builder, target->path);
    return 0;
}

/* A symlink that a task can change is not followed, or the task could choose what is exempt. */
static void resolve_exception(struct policy_builder *builder, const struct file_rule *rule,
                              struct path_pattern *except)
{
    AUTO_RESOLVED struct resolved target = resolver_follow(&builder->resolver, except->path);
    const char *path = target.path;
    VECTOR_FOR_EACH (link, &target.links) {
        if (!writable_find(builder, *link))
            continue;
        builder_warn(builder, WARN_CHECK,
                     "%s: except does not follow the symlink %s, which a task can change",
                     rule->origin.text, *link);
        path = *link;
        break;
    }
    free(except->path);
    except->path = xstrdup(path);
}

static int resolve_restriction(struct policy_builder *builder, struct written_rule *written,
                               const struct resolved *target, struct error *error)
{
    struct file_rule *rule = &written->rule;
    if (written->is_credential || written->is_output) {
        int result = writable_check_links(builder, target, error);
        if (result)
            return result;
    }
    if (written->is_credential)
        builder->policy.credentials.items[written->credential].file = xstrdup(target->path);
    VECTOR_FOR_EACH (except, &rule->except)
        resolve_exception(builder, rule, except);
    builder_fix_links(builder, target, rule);
    adopt(builder, rule, target->path);
    return 0;
}

int file_rules_resolve(struct policy_builder *builder, struct error *error)
{
    warn_of_written_paths(builder);
    VECTOR_FOR_EACH (written, &builder->written) {
        AUTO_RESOLVED struct resolved target =
            resolver_follow(&builder->resolver, written->rule.pattern.path);
        int result = written->rule.effects & FILE_RESTRICTIONS
                         ? resolve_restriction(builder, written, &target, error)
                         : resolve_grant(builder, written, &target, error);
        if (result)
            return error_set(error, -result, "%s: %s", written->place, error->text);
    }
    return 0;
}

static bool is_open_as(int fd, const struct stat *file)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* The log's file stays writable if it is also the command's standard output or error. */
static void protect_log_descriptor(struct policy_builder *builder, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_nlink ||
        is_open_as(STDOUT_FILENO, &status) || is_open_as(STDERR_FILENO, &status))
        return;
    AUTO_RESOLVED struct resolved log = resolver_follow(&builder->resolver, path);
    builder_add_base(builder, FILE_DENY_WRITE, log.path, NULL)->is_absolute = true;
}

int file_rules_add_log(struct policy_builder *builder, struct error *error)
{
    const char *given = builder->request->log_path;
    if (!given)
        return 0;
    if (path_names_descriptor(given)) {
        builder->policy.log_path = xstrdup(given);
        protect_log_descriptor(builder, given);
        return 0;
    }
    AUTO_FREE char *path = NULL;
    int result = path_parse_literal(builder, builder->current_directory, given, &path, error);
    if (result)
        return error_set(error, -result, "--log %s: %s", given, error->text);
    AUTO_RESOLVED struct resolved log = resolver_follow(&builder->resolver, path);
    if ((result = writable_check_links(builder, &log, error)))
        return error_set(error, -result, "--log %s: %s", given, error->text);
    if (S_ISDIR(log.mode))
        return error_set(error, EISDIR, "--log %s: that is a directory; name a file", given);

    builder->policy.log_path = xstrdup(log.path);
    if (!log.mode || S_ISREG(log.mode)) {
        AUTO(file_rule_free)
        struct file_rule rule = {
            .effects = FILE_DENY_WRITE, .origin = origin_of_base(), .is_absolute = true};
        builder_fix_links(builder, &log, &rule);
        adopt(builder, &rule, log.path);
    }
    return 0;
}
