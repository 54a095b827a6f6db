/* Goes through the user's files and variables, and decides where each one's settings go. */
#include "policy/carry.h"

#include <ctype.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "policy/pattern.h"

enum {
    MAX_FILE_BYTES = 256 << 10,
};

static char *find_source(struct draft *draft, const struct carry_source *source)
{
    if (!source->variable)
        return profile_expand(draft, source->path);
    /* npm takes its variables in either case. */
    AUTO_FREE char *lower = xstrdup(source->variable);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *given = home_directory_variable(draft, source->variable);
    given = given ? given : home_directory_variable(draft, lower);
    return given ? xstrdup(given) : profile_expand(draft, source->path);
}

/* NULL, or why the file cannot be used. */
static const char *filter_file(const struct carrier *carrier, carry_filter *filter,
                               const struct resolved *file, struct buffer *out)
{
    struct error ignored;
    if (writable_check_links(carrier->draft, file, &ignored))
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
    struct draft *draft = carrier->draft;
    size_t settings = draft->policy.settings.count;
    size_t registries = draft->policy.registries.count;
    const char *reason = filter_file(carrier, source->filter, file, out);
    if (!reason)
        return;
    policy_truncate_settings(&draft->policy, settings, registries);
    buffer_truncate(out, 0);
    carry_leave(carrier, "*", reason);
    if (!source->profile || profile_is_used(draft, source->profile))
        draft_alert(draft, "%s stays behind, with any registry that it names: %s", carrier->source,
                    reason);
}

static void carry_file(struct draft *draft, const struct carry_source *source)
{
    AUTO_FREE char *path = find_source(draft, source);
    if (!path)
        return;
    AUTO_RESOLVED struct resolved real = resolver_follow(&draft->resolver, path);
    bool is_in_cache =
        source->profile && draft->kept_cache && profile_is_used(draft, source->profile);
    bool shows_real = carry_shows_real(draft, source->name);
    bool is_granted = real.mode && shows_real && carry_task_may_read(draft, real.path) &&
                      !(is_in_cache && source->is_found_above);
    bool has_place = is_in_cache || !shows_real;
    struct carrier carrier = {draft, source->tool, path, NULL};
    if (!has_place && !is_granted && !source->variable)
        carrier.obstacle = "the sandbox sees your own file, which is closed";

    /* A granted file is filtered too, for the list of registries. */
    size_t before = draft->policy.settings.count;
    AUTO_BUFFER struct buffer content = {0};
    if (real.mode && !S_ISCHR(real.mode) && !is_granted)
        carry_contents(&carrier, source, &real, &content);
    if (is_granted) {
        (void)filter_file(&carrier, source->filter, &real, &content);
        policy_truncate_settings(&draft->policy, before, draft->policy.registries.count);
        buffer_truncate(&content, 0);
        carry_keep(&carrier, "*", "granted whole");
    }

    struct home_file *file = NULL;
    if (is_in_cache)
        file = carry_add_file(draft, draft->kept_cache, source->in_cache, real.path);
    else if (draft->policy.home_mode != HOME_REAL)
        file =
            carry_add_file(draft, draft->policy.home, source->name, shows_real ? NULL : real.path);
    if (!has_place && content.length)
        file = carry_add_named_file(draft, source->variable);
    if (!file)
        return;
    file->is_link = is_granted && is_in_cache;
    buffer_add(&file->content, buffer_text(&content), content.length);
}

static bool is_ruled(const struct policy *policy, const char *name)
{
    VECTOR_FOR_EACH (rule, &policy->env)
        if (glob_matches(rule->name, name, strlen(name)))
            return true;
    VECTOR_FOR_EACH (credential, &policy->credentials)
        if (!strcmp(credential->variable, name))
            return true;
    return false;
}

/* Like PATH, these are the caller's, whoever runs the command. */
static void carry_variables(struct draft *draft)
{
    const struct carrier carrier = {draft, "environment", "the environment", NULL};
    for (char **assignment = environ; *assignment; assignment++) {
        const char *equals = strchr(*assignment, '=');
        if (!equals)
            continue;
        AUTO_FREE char *name = xstrndup(*assignment, (size_t)(equals - *assignment));
        if (carry_kind_of(carrier.tool, name) == CARRY_UNKNOWN || is_ruled(&draft->policy, name))
            continue;
        const char *value = carry_value(&carrier, name, equals + 1);
        if (value)
            carry_set_variable(draft, name, value);
    }
}

static void carry_all(struct draft *draft)
{
    carry_git(draft);
    for (const struct carry_source *source = carry_sources; source->tool; source++)
        carry_file(draft, source);
    carry_variables(draft);
    carry_help_tools(draft);
}

/* With --user the process has the caller's rights, which that user's symlinks must not borrow. */
int carry_settings(struct draft *draft, struct error *error)
{
    const struct account *user = draft->request->user;
    if (!draft->policy.temp)
        return 0;
    if (getuid() != 0 || geteuid() == user->uid) {
        carry_all(draft);
        return 0;
    }
    AUTO_FREE gid_t *groups = xreallocarray(NULL, NGROUPS_MAX, sizeof(gid_t));
    int count = getgroups(NGROUPS_MAX, groups);
    if (count < 0)
        return error_errno(error, "cannot list the caller's groups");
    const struct account caller = {.uid = geteuid(),
                                   .gid = getegid(),
                                   .groups = groups,
                                   .group_count = (size_t)count,
                                   .name = "who called"};
    account_resume(&caller);
    int result = account_assume(user, error);
    if (!result)
        carry_all(draft);
    account_resume(&caller);
    return result ? result : account_assume(&caller, error);
}
