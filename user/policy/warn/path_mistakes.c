#include "policy/warn/path_mistakes.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/read/joined_list.h"
#include "policy/read/path_syntax.h"
#include "policy/variable.h"
#include "policy/warn/values.h"

struct resolved path_resolve_text(struct policy_builder *builder, const char *origin,
                                  const char *text)
{
    const char *start =
        text_starts_with(origin, "--") ? builder->current_directory : builder->policy.workspace;
    struct error ignored;
    AUTO_FREE char *path = NULL;
    if (path_parse_literal(builder, start, text, &path, &ignored))
        return (struct resolved){0};
    return resolver_follow(&builder->resolver, path);
}

static bool exists(struct policy_builder *builder, const char *origin, const char *text)
{
    AUTO_RESOLVED struct resolved target = path_resolve_text(builder, origin, text);
    return target.mode != 0;
}

/* Moves past the leading parts that exist. */
static const char *find_missing_part(struct policy_builder *builder, const char *origin,
                                     const char *text)
{
    for (const char *part = text + strspn(text, "/");; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        AUTO_FREE char *start = xstrndup(text, (size_t)(part - text) + length);
        if (!length || !exists(builder, origin, start))
            return part;
        part += length;
    }
}

static bool has_braces(const char *text)
{
    const char *brace = strchr(text, '{');
    return brace && brace[strcspn(brace, ",}")] == ',' && strchr(brace, '}');
}

/* Tells ".env secrets" and "*.pem *.key" from "My Notes" and "Screenshot *.png". */
static bool are_paths(struct policy_builder *builder, const char *origin, const string_list *items)
{
    if (items->count < 2)
        return false;
    AUTO_RESOLVED struct resolved first = path_resolve_text(builder, origin, items->items[0]);
    const char *name = path_name(items->items[0]);
    if (S_ISREG(first.mode) || (name[0] == '.' && !first.mode))
        return true;
    const char *starts = first.mode || strpbrk(name, ".*") ? "./~*" : "./~";
    for (size_t i = 1; i < items->count; i++) {
        const char *item = items->items[i];
        if (!strchr(starts, item[0]) && !text_starts_with(item, "**/") &&
            !exists(builder, origin, item))
            return false;
    }
    return true;
}

string_list path_split_list(struct policy_builder *builder, const char *origin, const char *text,
                            bool is_folded)
{
    const char *missing = find_missing_part(builder, origin, text);
    bool has_colons = strstr(missing, ":/") || strstr(missing, ":~/");
    const char *separators = strpbrk(missing, LIST_PUNCTUATION) ? LIST_PUNCTUATION
                             : strpbrk(missing, LIST_SPACES)    ? LIST_SPACES
                             : has_colons                       ? ":"
                                                                : NULL;
    if (!separators || has_braces(missing))
        return (string_list){0};
    string_list items = joined_list_split(text, separators);
    /* RCS ends its files' names with ",v". */
    bool is_evident =
        is_folded || (strpbrk(missing, LIST_PUNCTUATION) && !text_ends_with(text, ",v"));
    if (!is_evident && !are_paths(builder, origin, &items))
        string_list_free(&items);
    return items;
}

static const char *word_advice(const char *text, uint32_t effects)
{
    if (word_means_none(text))
        return effects & FILE_WRITE ? "remove it; deny-write of \".\" makes the workspace read-only"
                                    : "remove it, or write []";
    if (!word_means_all(text))
        return NULL;
    return effects & FILE_RESTRICTIONS
               ? "what no rule grants is closed already, so name the paths, or write \".\" for "
                 "the workspace"
               : "name the paths, or write / for every one";
}

/* What a word processor, a web page or a second pair of quotes leaves around a name. */
static bool has_stray_ends(const char *text)
{
    static const char *const strays[] = {" ",      "\t",     "\r",     "\n",     "\"",
                                         "'",      "`",      ",",      ";",      "\u00a0",
                                         "\u200b", "\u2018", "\u2019", "\u201c", "\u201d"};
    for (size_t i = 0; i < ARRAY_SIZE(strays); i++)
        if (text_starts_with(text, strays[i]) || text_ends_with(text, strays[i]))
            return true;
    return false;
}

static const char *syntax_advice(const char *text)
{
    size_t length = 0;
    const char *stars = strstr(path_name(text), "**");
    if (variable_find_reference(text, &length))
        return "a variable is not expanded; write its value, or ~ for the home";
    if (text[0] == '!')
        return "! does not exclude; write {path: P, except: Q} under deny or deny-write";
    if (has_braces(text) && !strchr(text, '*'))
        return "{a,b} is not expanded; write a rule for each name";
    if (strchr(text, '\\'))
        return "a backslash is part of the name; write / between parts, and escape nothing";
    if (stars && strcmp(path_name(text), "**") != 0)
        return "** means any depth only as a whole part; write a pattern such as \"**/*.pem\"";
    if (has_stray_ends(text))
        return "the space, quote or punctuation at its start or end is part of the name; remove it";
    return NULL;
}

char *path_find_mistake(struct policy_builder *builder, const char *origin, uint32_t effects,
                        const char *text, bool is_folded)
{
    const char *missing = find_missing_part(builder, origin, text);
    if (!*missing)
        return NULL;
    const char *advice = word_advice(text, effects);
    if (advice)
        return xasprintf("%s: \"%s\" is read as the name of one file; %s", origin, text, advice);
    AUTO(string_list_free) string_list items = path_split_list(builder, origin, text, is_folded);
    if (items.count > 1) {
        AUTO_FREE char *list = joined_list_format(origin, &items);
        return xasprintf("%s: \"%.200s\" is read as one path, not a list%s; write %s", origin, text,
                         is_folded ? ", since YAML joins lines that are indented so" : "", list);
    }
    advice = syntax_advice(missing);
    return advice ? xasprintf("%s: in \"%.200s\", %s", origin, text, advice) : NULL;
}
