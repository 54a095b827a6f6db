/* Goes through the user's files and variables, and decides where each one's settings go. */
#include "workspace/settings/carry.h"

#include <ctype.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"
#include "policy/read/home_paths.h"
#include "policy/read/profile.h"
#include "workspace/registries/logins.h"
#include "workspace/writable.h"

enum {
    MAX_FILE_BYTES = 256 << 10,
};

static char *find_source(struct policy_builder *builder, const struct carry_source *source)
{
    if (!source->variable)
        return profile_expand(builder, source->path);
    /* npm takes its variables in either case. */
    AUTO_FREE char *lower = xstrdup(source->variable);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *given = home_directory_variable(builder, source->variable);
    given = given ? given : home_directory_variable(builder, lower);
    return given ? xstrdup(given) : profile_expand(builder, source->path);
}

/* NULL, or why the file cannot be used. */
static const char *filter_file(const struct carrier *carrier, carry_filter *filter,
                               const struct resolved *file, struct buffer *out)
{
    if (!writable_trusts_links(carrier->builder, file))
        return "it is behind a symlink that a task could have made";
    if (!filter)
        return "it is a program, which --read would let in";
    AUTO_CLOSE int fd =
        S_ISREG(file->mode) ? tree_open(AT_FDCWD, file->path, O_RDONLY | O_NONBLOCK, 0) : -1;
    AUTO_BUFFER struct buffer bytes = {0};
    int result = fd < 0 ? -EACCES : file_read_fd(fd, MAX_FILE_BYTES, &bytes);
    if (result)
        return result == -EFBIG ? "it is larger than 256 KiB" : "it cannot be read";
    const char *text = buffer_text(&bytes);
    if (strlen(text) != bytes.length)
        return "it is not UTF-8 text";
    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    return filter(carrier, text, out) ? NULL : "its syntax is not understood";
}

static void carry_contents(const struct carrier *carrier, const struct carry_source *source,
                           const struct resolved *file, struct buffer *out)
{
    struct policy_builder *builder = carrier->builder;
    size_t settings = builder->policy.settings.count;
    size_t registries = builder->policy.registries.count;
    const char *reason = filter_file(carrier, source->filter, file, out);
    if (!reason)
        return;
    policy_truncate_settings(&builder->policy, settings, registries);
    buffer_truncate(out, 0);
    carry_leave(carrier, "*", reason);
    if (!source->profile || profile_is_used(builder, source->profile))
        builder_warn(builder, WARN_EXEC, "%s stays behind, with any registry that it names: %s",
                     carrier->source, reason);
}

/* The task reads the user's own file. It is filtered only for the list of registries. */
static void note_granted(const struct carrier *carrier, const struct carry_source *source,
                         const struct resolved *file)
{
    struct policy *policy = &carrier->builder->policy;
    size_t settings = policy->settings.count;
    size_t warnings = policy->warnings.count;
    AUTO_BUFFER struct buffer unused = {0};
    (void)filter_file(carrier, source->filter, file, &unused);
    policy_truncate_settings(policy, settings, policy->registries.count);
    while (policy->warnings.count > warnings)
        free(policy->warnings.items[--policy->warnings.count]);
    carry_keep(carrier, "*", "granted whole");
}

static bool policy_sets_variable(const struct policy *policy, const char *variable)
{
    VECTOR_FOR_EACH (rule, &policy->env)
        if (variable && rule->value && !strcasecmp(rule->name, variable))
            return true;
    return false;
}

static void carry_file(struct policy_builder *builder, const struct carry_source *source)
{
    AUTO_FREE char *path = find_source(builder, source);
    if (!path)
        return;
    struct policy *policy = &builder->policy;
    AUTO_RESOLVED struct resolved real = resolver_follow(&builder->resolver, path);
    bool exists = real.mode && !S_ISCHR(real.mode);
    bool is_in_cache =
        source->profile && builder->kept_cache && profile_is_used(builder, source->profile);
    bool shows_real = carry_shows_real(builder, source->name);
    bool is_granted = exists && shows_real && carry_task_may_read(builder, real.path) &&
                      !(is_in_cache && source->is_found_above);
    bool needs_variable = exists && shows_real && !is_granted && !is_in_cache;

    struct carrier carrier = {builder, source->tool, path, NULL};
    carry_note_raw(&carrier, "*", ""); /* the tool reads this file, whatever it holds */
    if (policy_sets_variable(policy, source->variable))
        carrier.obstacle = "a variable that the policy sets names another file";
    else if (needs_variable && (!source->variable || source->is_variable_final))
        carrier.obstacle = "the tool sees your own file, which is closed";
    AUTO_BUFFER struct buffer content = {0};
    if (is_granted)
        note_granted(&carrier, source, &real);
    else if (exists && carry_is_denied(builder, real.path))
        carry_leave(&carrier, "*", CARRY_DENIED);
    else if (exists)
        carry_contents(&carrier, source, &real, &content);

    struct home_file *file = NULL;
    if (is_in_cache)
        file = carry_add_file(builder, builder->kept_cache, source->in_cache, real.path);
    else if (policy->home_mode != HOME_REAL)
        file = carry_add_file(builder, policy->home, source->name, shows_real ? NULL : real.path);
    if (needs_variable && !carrier.obstacle) {
        file = carry_add_named_file(builder, source->variable);
        /* The file is written even if empty, so that the tool does not open the user's own. */
        buffer_add_char(&content, '\n');
    }
    if (!file)
        return;
    file->is_link = is_granted && is_in_cache;
    buffer_add(&file->content, buffer_text(&content), content.length);
}

/* As with PATH, the values come from the caller's environment, even with --user. */
static void carry_variables(struct policy_builder *builder)
{
    const struct carrier carrier = {builder, "environment", "the environment", NULL};
    for (char **assignment = environ; *assignment; assignment++) {
        const char *equals = strchr(*assignment, '=');
        if (!equals)
            continue;
        AUTO_FREE char *name = xstrndup(*assignment, (size_t)(equals - *assignment));
        enum carry_kind kind = carry_kind_of(carrier.tool, name);
        if (kind == CARRY_UNKNOWN)
            continue;
        if (carry_task_gets_variable(builder, name)) {
            struct raw_setting *raw = carry_note_raw(&carrier, name, equals + 1);
            if (raw)
                raw->is_registry = kind == CARRY_REGISTRY || kind == CARRY_REGISTRY_LIST;
            continue;
        }
        const char *value = carry_value(&carrier, name, equals + 1);
        if (value)
            carry_set_variable(builder, name, value);
    }
}

static void carry_all(struct policy_builder *builder)
{
    carry_git(builder);
    for (const struct carry_source *source = carry_sources; source->tool; source++)
        carry_file(builder, source);
    carry_variables(builder);
    carry_support_tools(builder);
    if (builder->policy.allows_registries.text)
        registries_read_login_files(builder);
}

/* With --user, it reads with that user's rights, so that no symlink can expose root's files. */
int carry_settings(struct policy_builder *builder, struct error *error)
{
    const struct account *user = builder->request->user;
    if (!builder->policy.temp)
        return 0;
    if (getuid() != 0 || geteuid() == user->uid) {
        carry_all(builder);
        return 0;
    }
    int count = getgroups(0, NULL);
    AUTO_FREE gid_t *groups = xcalloc(count < 0 ? 1 : (size_t)count + 1, sizeof(gid_t));
    if (count < 0 || getgroups(count, groups) < 0)
        return error_errno(error, "cannot list the caller's groups");
    const struct account caller = {.uid = geteuid(),
                                   .gid = getegid(),
                                   .groups = groups,
                                   .group_count = (size_t)count,
                                   .name = "who called"};
    account_resume(&caller);
    int result = account_assume(user, error);
    if (!result)
        carry_all(builder);
    account_resume(&caller);
    return result ? result : account_assume(&caller, error);
}
