#include "init/files/git_branches.h"

#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash_table.h"
#include "base/text.h"

#define BRANCH_HEADER "[branch \""
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

struct sections {
    struct buffer others;       /* the text outside the sections of branches */
    struct hash_table headers;  /* the other sections' header lines */
    struct hash_table settings; /* the lines inside the sections of branches */
};

static void sections_free(struct sections *sections)
{
    buffer_free(&sections->others);
    hash_table_free(&sections->headers);
    hash_table_free(&sections->settings);
}

static bool is_control(char character)
{
    return (unsigned char)character < ' ' || character == '\x7f';
}

/* Exactly as git writes it, with nothing after it. Any other header counts as another section's. */
static bool is_branch_header(const char *line)
{
    if (!text_starts_with(line, BRANCH_HEADER))
        return false;
    const char *at = line + strlen(BRANCH_HEADER);
    while (!is_control(*at) && *at != '"' && *at != '\\')
        at++;
    return !strcmp(at, "\"]");
}

static bool split(const struct buffer *text, struct sections *out)
{
    if (strlen(buffer_text(text)) != text->length)
        return false;
    AUTO_FREE char *copy = xstrdup(buffer_text(text));
    bool is_in_branch = false;
    bool may_continue = false;
    for (char *rest = copy; rest && *rest;) {
        const char *line = strsep(&rest, "\n");
        bool is_header = line[strspn(line, " \t\r\v\f")] == '[';
        /* After a backslash, git takes a line for part of a value, unless that was a comment. */
        if (may_continue && is_header)
            return false;
        may_continue = text_ends_with(line, "\\") || text_ends_with(line, "\\\r");
        is_in_branch = is_header ? is_branch_header(line) : is_in_branch;
        if (is_in_branch && may_continue)
            return false;
        if (!is_in_branch)
            buffer_printf(&out->others, "%s\n", line);
        if (is_header != is_in_branch)
            (void)hash_table_add(is_header ? &out->headers : &out->settings, line, strlen(line));
    }
    return true;
}

/* One that git cannot parse would stop every git command in the repository. */
static bool is_well_formed(const char *value)
{
    bool is_quoted = false;
    for (; *value; value++) {
        if (is_control(*value) || (!is_quoted && (*value == '#' || *value == ';')))
            return false;
        if (*value == '"')
            is_quoted = !is_quoted;
        else if (*value == '\\' && (!*++value || !strchr("nt\"\\", *value)))
            return false;
    }
    return !is_quoted;
}

static bool names_remote(const struct sections *config, const char *name)
{
    AUTO_FREE char *header = xasprintf("[remote \"%s\"]", name);
    return !strcmp(name, ".") ||
           (!strpbrk(name, "\"\\ ") && hash_table_find(&config->headers, header, strlen(header)));
}

static bool is_harmless_setting(const struct sections *config, const char *line)
{
    if (*line++ != '\t' || !strspn(line, LETTERS))
        return false;
    AUTO_FREE char *key = xstrndup(line, strspn(line, LETTERS "0123456789-"));
    if (!text_starts_with(line + strlen(key), " = "))
        return false;
    const char *value = line + strlen(key) + strlen(" = ");
    /* A remote can be a URL or a helper program, and a merge option can name a program too. */
    if (!strcasecmp(key, "remote") || !strcasecmp(key, "pushremote"))
        return names_remote(config, value);
    return strcasecmp(key, "mergeoptions") != 0 && is_well_formed(value);
}

bool git_branches_accept(const struct buffer *before, const struct buffer *after)
{
    AUTO(sections_free) struct sections old = {0};
    AUTO(sections_free) struct sections new = {0};
    if (!split(before, &old) || !split(after, &new) ||
        strcmp(buffer_text(&old.others), buffer_text(&new.others)) != 0)
        return false;
    for (size_t number = 1; number <= new.settings.entries.count; number++) {
        const char *line = hash_table_key(&new.settings, number);
        if (!hash_table_find(&old.settings, line, strlen(line)) && !is_harmless_setting(&old, line))
            return false;
    }
    return true;
}
