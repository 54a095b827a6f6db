#include "workspace/git/condition.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "workspace/git/files.h"

/* NULL after the last part. */
static const char *next_part(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

static bool is_any_depth(const char *pattern)
{
    size_t stars = strspn(pattern, "*");
    return stars >= 2 && stars == strcspn(pattern, "/");
}

static bool part_matches(const char *pattern, const char *text, int flags)
{
    AUTO_FREE char *glob = xstrndup(pattern, strcspn(pattern, "/"));
    AUTO_FREE char *name = xstrndup(text, strcspn(text, "/"));
    return fnmatch(glob, name, flags) == 0;
}

/* Git's wildmatch: fnmatch for each part, but "**" is any number of parts, or one or more last. */
static bool wildmatch(const char *pattern, const char *text, int flags)
{
    const char *retry_pattern = NULL;
    const char *retry_text = NULL;
    while (text) {
        if (pattern && is_any_depth(pattern)) {
            retry_pattern = pattern = next_part(pattern);
            retry_text = text;
            if (!pattern)
                return true;
        } else if (pattern && part_matches(pattern, text, flags)) {
            pattern = next_part(pattern);
            text = next_part(text);
        } else if (retry_text) {
            pattern = retry_pattern;
            text = retry_text = next_part(retry_text);
        } else {
            return false;
        }
    }
    return !pattern;
}

static bool any_matches(const char *pattern, const string_list *texts, int flags)
{
    VECTOR_FOR_EACH (text, texts)
        if (wildmatch(pattern, *text, flags))
            return true;
    return false;
}

static const char *tail_of(const char *pattern)
{
    return text_ends_with(pattern, "/") ? "**" : "";
}

static bool path_matches(const struct git_context *context, const string_list *paths,
                         const char *written, const char *file, int flags)
{
    AUTO_BUFFER struct buffer pattern = {0};
    AUTO_FREE char *expanded = git_expand_home(written, context->home);
    const char *rest = expanded ? expanded : written;
    if (text_starts_with(rest, "./")) {
        if (!file)
            return false;
        AUTO_RESOLVED struct resolved real = resolver_follow(context->resolver, file);
        for (const char *at = real.path; at < strrchr(real.path, '/'); at++)
            buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
        rest++;
    } else if (rest[0] != '/') {
        buffer_add_text(&pattern, "**/");
    }
    buffer_add_text(&pattern, rest);
    buffer_add_text(&pattern, tail_of(buffer_text(&pattern)));
    return any_matches(buffer_text(&pattern), paths, flags);
}

static const char *after(const char *text, const char *prefix)
{
    return text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

bool git_condition_holds(const struct git_context *context, const char *condition, const char *file)
{
    const char *written;
    if ((written = after(condition, "gitdir:")))
        return path_matches(context, &context->gitdirs, written, file, 0);
    if ((written = after(condition, "gitdir/i:")))
        return path_matches(context, &context->gitdirs, written, file, FNM_CASEFOLD);
    if ((written = after(condition, "worktree:")))
        return path_matches(context, &context->worktrees, written, file, 0);
    if ((written = after(condition, "worktree/i:")))
        return path_matches(context, &context->worktrees, written, file, FNM_CASEFOLD);
    if ((written = after(condition, "hasconfig:remote.*.url:")))
        return any_matches(written, &context->urls, 0);
    if (!(written = after(condition, "onbranch:")) || !context->branch)
        return false;
    AUTO_FREE char *pattern = xasprintf("%s%s", written, tail_of(written));
    return wildmatch(pattern, context->branch, 0);
}

void git_context_free(struct git_context *context)
{
    string_list_free(&context->gitdirs);
    string_list_free(&context->worktrees);
    string_list_free(&context->urls);
    free(context->branch);
}
