/* Filters the formats that have one setting to a line. */
#include <string.h>

#include "base/text.h"
#include "workspace/settings/carry.h"

struct dialect {
    const char *separators; /* between a key and its value */
    const char *written;    /* the separator in the new file */
    const char *quote;      /* around keys and values in the new file */
    bool is_shell_like;     /* a value may be quoted, or followed by a comment */
    bool has_continuations; /* a line that is indented further continues the value */
};

/* Takes the text up to one of the ends, or else what is between quotes. */
static char *take_field(const struct dialect *dialect, const char **at, const char *ends)
{
    const char *start = *at + strspn(*at, " \t");
    bool is_quoted = dialect->is_shell_like && (*start == '"' || *start == '\'');
    const char *close = is_quoted ? strchr(start + 1, *start) : NULL;
    const char *rest = close ? close + 1 : start;
    *at = rest + strcspn(rest, ends);
    return close ? xstrndup(start + 1, (size_t)(close - start - 1))
                 : text_trim(start, (size_t)(*at - start));
}

static bool is_blank(const char *line)
{
    return strchr("#;\r\n", line[strspn(line, " \t")]);
}

static char *take_line(const char **text)
{
    size_t length = strcspn(*text, "\r\n");
    char *line = text_trim(*text, length);
    *text += length + ((*text)[length] != '\0');
    return line;
}

static void take_continuations(const char **text, size_t indent, struct buffer *value)
{
    while (**text && (is_blank(*text) || strspn(*text, " \t") > indent)) {
        AUTO_FREE char *line = take_line(text);
        if (!is_blank(line))
            buffer_printf(value, "\n%s", line);
    }
}

static void write_value(const struct dialect *dialect, const char *value, struct buffer *out)
{
    /* Yarn would take "false" between quotes for text, which counts as true. */
    const char *quote = !strcmp(value, "true") || !strcmp(value, "false") ? "" : dialect->quote;
    buffer_printf(out, "%s%s", dialect->written, quote);
    for (; *value; value++)
        buffer_printf(out, "%c%s", *value, *value == '\n' ? "    " : "");
    buffer_add_text(out, quote);
}

static bool filter(const struct dialect *dialect, const struct carrier *carrier, const char *text,
                   struct buffer *out)
{
    AUTO_FREE char *section = NULL;
    bool is_section_written = true;
    while (*text) {
        size_t indent = strspn(text, " \t");
        AUTO_FREE char *line = take_line(&text);
        if (is_blank(line))
            continue;
        if (*line == '[') {
            free(section);
            section = xstrndup(line + 1, strcspn(line + 1, "]"));
            if (strlen(section) > CARRY_MAX_NAME_BYTES)
                return false;
            is_section_written = false;
            continue;
        }
        const char *at = line;
        AUTO_FREE char *key = take_field(dialect, &at, dialect->separators);
        bool has_value = *at;
        at += has_value;
        AUTO_FREE char *first = take_field(dialect, &at, dialect->is_shell_like ? ";#" : "");
        AUTO_BUFFER struct buffer value = {0};
        buffer_add_text(&value, first);
        if (dialect->has_continuations)
            take_continuations(&text, indent, &value);

        AUTO_FREE char *name = section ? xasprintf("%s.%s", section, key) : xstrdup(key);
        const char *kept = carry_value(carrier, name, buffer_text(&value));
        if (!kept)
            continue;
        if (!is_section_written)
            buffer_printf(out, "[%s]\n", section);
        is_section_written = true;
        buffer_printf(out, "%s%s%s", dialect->quote, key, dialect->quote);
        if (has_value)
            write_value(dialect, kept, out);
        buffer_add_char(out, '\n');
    }
    return true;
}

bool carry_npmrc(const struct carrier *carrier, const char *text, struct buffer *out)
{
    return filter(&(struct dialect){"=", "=", "", .is_shell_like = true}, carrier, text, out);
}

bool carry_yarnrc(const struct carrier *carrier, const char *text, struct buffer *out)
{
    return filter(&(struct dialect){" \t", " ", "\"", .is_shell_like = true}, carrier, text, out);
}

bool carry_pip_conf(const struct carrier *carrier, const char *text, struct buffer *out)
{
    return filter(&(struct dialect){"=:", " = ", "", .has_continuations = true}, carrier, text,
                  out);
}

bool carry_assignments(const struct carrier *carrier, const char *text, struct buffer *out)
{
    return filter(&(struct dialect){"=", "=", .quote = ""}, carrier, text, out);
}
