#include "policy/read/path_syntax.h"

#include <limits.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/read/profile.h"

int path_parse_literal(const struct policy_builder *builder, const char *directory,
                       const char *text, char **out, struct error *error)
{
    if (text[0] == '~' && (!text[1] || text[1] == '/')) {
        if (!builder->request->user->name)
            return error_set(error, ENOENT,
                             "only a scope that matches a user has a home for \"~\"; write the "
                             "whole path");
        if (!builder->policy.real_home)
            return error_set(error, ENOENT, "user %s has no home for \"~\"; write the whole path",
                             builder->request->user->name);
        directory = builder->policy.real_home;
        text += 1 + strspn(text + 1, "/");
    } else if (text[0] == '~' || text[0] == '$') {
        return error_set(error, EINVAL,
                         "\"%.*s\" is not expanded; write ~ for the home, or ./ before a name that "
                         "really starts so",
                         (int)strcspn(text, "/"), text);
    }
    if (text[0] != '/' && !directory && builder->request->host)
        return error_set(error, ENOENT,
                         "a relative path starts at the workspace, and this scope has none; write "
                         "the whole path, or give the scope \"workspace: DIR\"");
    if (text[0] != '/' && !directory)
        return error_set(error, ENOENT, "the current directory is gone; write the whole path");
    *out = path_from(directory, text);
    return 0;
}

static int check_lengths(const char *text, struct error *error)
{
    if (!*text)
        return error_set(error, EINVAL, "the path is empty; write . for this directory");
    if (strlen(text) >= PATH_MAX)
        return error_set(error, ENAMETOOLONG, "the path is too long; keep to %d bytes",
                         PATH_MAX - 1);
    for (size_t length = 0; *text; text += length + (text[length] == '/'))
        if ((length = strcspn(text, "/")) > NAME_MAX)
            return error_set(error, ENAMETOOLONG,
                             "a name in the path is too long; keep to %d bytes", NAME_MAX);
    return 0;
}

/* Cuts off the last part, with the slashes around it. The root's slash stays. */
static void cut_last_part(char *text)
{
    size_t length = (size_t)(path_name(text) - text);
    while (length > 1 && text[length - 1] == '/')
        length--;
    text[length] = '\0';
}

static bool ends_with_any_depth(const char *text)
{
    return !strcmp(path_name(text), "**");
}

/* Called when the directory holds a "*", or the name is "." or "..". */
static int refuse_inner_star(const char *directory, const char *name, struct error *error)
{
    size_t length = strcspn(directory, "*");
    while (length && directory[length - 1] != '/')
        length--;
    const char *next = directory + length + (text_starts_with(directory + length, "**/") ? 3 : 0);
    int next_length = (int)strcspn(next, "/");
    bool is_named = next != directory + length;
    if (!strchr(directory, '*') || !strcmp(name, ".") || !strcmp(name, ".."))
        return error_set(error, EINVAL, "a pattern cannot end in . or ..; end it with a name");
    return error_set(error, EINVAL,
                     "only a path's last part may hold *, with **/ just before it; write a rule "
                     "for each directory, or the wider \"%.*s**/%.*s\"",
                     (int)length, directory, is_named ? next_length : NAME_MAX,
                     is_named ? next : name);
}

/* Leaves the directory in text. */
static int split_pattern(char *text, struct path_pattern *pattern, struct error *error)
{
    if (text_ends_with(text, "/"))
        cut_last_part(text);
    /* A path covers what is beneath it anyway. */
    while (ends_with_any_depth(text))
        cut_last_part(text);
    if (!strchr(text, '*'))
        return 0;

    pattern->name = xstrdup(path_name(text));
    cut_last_part(text);
    for (; ends_with_any_depth(text); cut_last_part(text))
        pattern->any_depth = true;
    if (strchr(text, '*') || !strcmp(pattern->name, ".") || !strcmp(pattern->name, ".."))
        return refuse_inner_star(text, pattern->name, error);
    return 0;
}

int path_parse_pattern(struct policy_builder *builder, const struct source *source,
                       const char *text, struct path_pattern *out, struct error *error)
{
    int result = check_lengths(text, error);
    if (result)
        return result;
    bool starts_at_workspace = text_starts_with(text, "**/") || !strcmp(text, "**");
    AUTO_FREE char *directory = xstrdup(text);
    AUTO(pattern_free) struct path_pattern pattern = {0};
    result = split_pattern(directory, &pattern, error);
    if (!result)
        result = path_parse_literal(
            builder, starts_at_workspace ? builder->policy.workspace : source->directory, directory,
            &pattern.path, error);
    if (result)
        return result;
    if (pattern.name && strpbrk(pattern.name, "?[{"))
        builder_warn(builder, WARN_CHECK,
                     "%s: only * is special in a pattern, so \"%s\" wants ?, [ and { as written",
                     source->origin, pattern.name);
    *out = pattern;
    pattern = (struct path_pattern){0};
    return 0;
}

/* The first {a,b}, [..] or ?, which a shell would expand, or NULL. */
static const char *find_shell_syntax(const char *text, size_t *length)
{
    for (; (text = strpbrk(text, "?[{")); text++) {
        const char *end = *text == '?' ? text : strchr(text, *text == '[' ? ']' : '}');
        *length = end ? (size_t)(end - text) + 1 : 0;
        if (end && (*text != '{' || memchr(text, ',', *length)))
            return text;
    }
    return NULL;
}

static char *suggest_plain(const char *text, const char *found, size_t length)
{
    int before = (int)(found - text);
    const char *after = found + length;
    if (*found != '{' && strchr(after, '/'))
        return xstrdup("a rule for each directory");
    if (*found != '{') {
        bool follows_star = before && found[-1] == '*';
        return xasprintf("\"%.*s%s%s\", or a rule for each name", before, text,
                         follows_star ? "" : "*", after + strspn(after, "*"));
    }
    AUTO_BUFFER struct buffer out = {0};
    AUTO_FREE char *choices = xstrndup(found + 1, length - 2);
    buffer_add_text(&out, "a rule for each of");
    for (char *rest = choices; rest;) {
        const char *choice = strsep(&rest, ",");
        buffer_printf(&out, " \"%.*s%s%s\"%s", before, text, choice, after, rest ? "," : "");
    }
    return buffer_take(&out);
}

/* Taken as written, such a restriction would match nothing. A directory may really be "[id]". */
static int refuse_shell_syntax(struct policy_builder *builder, const char *text,
                               const struct path_pattern *pattern, struct error *error)
{
    size_t length = 0;
    const char *found = strchr(text, '*') ? find_shell_syntax(text, &length) : NULL;
    if (!found)
        return 0;
    AUTO_RESOLVED struct resolved directory = resolver_follow(&builder->resolver, pattern->path);
    if (directory.mode)
        found = pattern->name ? find_shell_syntax(strstr(text, pattern->name), &length) : NULL;
    if (!found)
        return 0;
    AUTO_FREE char *plain = suggest_plain(text, found, length);
    return error_set(error, EINVAL, "only * is special in a pattern, not \"%.*s\"; write %s",
                     (int)length, found, plain);
}

int path_add_rule(struct policy_builder *builder, const struct source *source, uint32_t effects,
                  const char *text, struct error *error)
{
    struct path_pattern pattern = {0};
    int result = builder_count_rule(builder, error);
    if (result)
        return result;
    if (source->is_profile && text[0] == '$') {
        pattern.path = profile_expand(builder, text);
        if (!pattern.path)
            return 0;
    } else if ((result = path_parse_pattern(builder, source, text, &pattern, error))) {
        return result;
    }
    if ((effects & FILE_RESTRICTIONS) &&
        (result = refuse_shell_syntax(builder, text, &pattern, error))) {
        pattern_free(&pattern);
        return result;
    }
    bool is_in_file = !source->is_profile && !text_starts_with(source->origin, "--");
    if (is_in_file && (effects & FILE_RESTRICTIONS) && text[0] != '/' && text[0] != '~' &&
        !builder->relative_restriction)
        builder->relative_restriction = xstrdup(source->place);
    *VECTOR_PUSH(&builder->written) = (struct written_rule){
        .rule = {.effects = effects, .pattern = pattern, .origin = origin_of(source)},
        .place = xstrdup(source->place),
        .text = xstrdup(text),
        .is_profile = source->is_profile,
    };
    return 0;
}

bool path_names_descriptor(const char *path)
{
    return !strcmp(path, "/dev/stdin") || !strcmp(path, "/dev/stdout") ||
           !strcmp(path, "/dev/stderr") || text_starts_with(path, "/dev/fd/") ||
           text_starts_with(path, "/proc/self/fd/");
}
