/* Filters TOML. Keys and values keep their spelling; comments are dropped. */
#include <string.h>

#include "workspace/settings/carry.h"

struct toml {
    const struct carrier *carrier;
    const char *at;
    size_t depth;
    bool is_broken;
};

static void skip_blanks(struct toml *toml)
{
    while (*(toml->at += strspn(toml->at, " \t\r\n")) == '#')
        toml->at += strcspn(toml->at, "\n");
}

static bool take(struct toml *toml, char character)
{
    skip_blanks(toml);
    bool is_there = *toml->at == character;
    toml->at += is_there;
    return is_there;
}

/* Starts at the opening quote. Gives the text between the quotes, with its escapes unchanged. */
static char *take_string(struct toml *toml, char quote[4])
{
    const char *start = toml->at;
    size_t width = start[1] == *start && start[2] == *start ? 3 : 1;
    memcpy(quote, start, width);
    quote[width] = '\0';
    const char *end = start + width;
    while (*end && strncmp(end, quote, width) != 0)
        end += *start == '"' && *end == '\\' && end[1] ? 2 : 1;
    toml->is_broken |= !*end;
    toml->at = *end ? end + width : end;
    return xstrndup(start + width, (size_t)(end - start) - width);
}

/* Gives the key as written, and adds it to the name without quotes and spaces. */
static char *take_key(struct toml *toml, struct buffer *name)
{
    skip_blanks(toml);
    const char *start = toml->at;
    if (name->length)
        buffer_add_char(name, '.');
    while (!strchr("=]\n", *toml->at)) {
        char quote[4];
        AUTO_FREE char *part =
            strchr("\"'", *toml->at) ? take_string(toml, quote) : xstrndup(toml->at++, 1);
        buffer_add_text(name, part + strspn(part, " \t"));
    }
    toml->is_broken |= name->length > CARRY_MAX_NAME_BYTES;
    return xstrndup(start, (size_t)(toml->at - start));
}

static void filter_value(struct toml *toml, const char *name, struct buffer *out);

// NOLINTNEXTLINE(misc-no-recursion): bounded by CARRY_MAX_NAME_BYTES
static void filter_pair(struct toml *toml, const char *table, struct buffer *out)
{
    AUTO_BUFFER struct buffer name = {0};
    buffer_add_text(&name, table);
    AUTO_FREE char *key = take_key(toml, &name);
    toml->is_broken |= !take(toml, '=');
    AUTO_BUFFER struct buffer value = {0};
    if (!toml->is_broken)
        filter_value(toml, buffer_text(&name), &value);
    if (value.length)
        buffer_printf(out, "%s= %s", key, buffer_text(&value));
}

/* An array or an inline table, after its opening bracket. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by CARRY_MAX_NAME_BYTES
static void filter_items(struct toml *toml, const char *name, const char brackets[2],
                         struct buffer *out)
{
    toml->is_broken |= ++toml->depth > CARRY_MAX_NAME_BYTES;
    while (!toml->is_broken && !take(toml, brackets[1])) {
        AUTO_BUFFER struct buffer item = {0};
        (*brackets == '[' ? filter_value : filter_pair)(toml, name, &item);
        if (item.length)
            buffer_printf(out, "%c %s", out->length ? ',' : *brackets, buffer_text(&item));
        (void)take(toml, ',');
    }
    if (out->length)
        buffer_printf(out, " %c", brackets[1]);
    toml->depth--;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by CARRY_MAX_NAME_BYTES
static void filter_value(struct toml *toml, const char *name, struct buffer *out)
{
    if (take(toml, '[') || take(toml, '{')) {
        filter_items(toml, name, toml->at[-1] == '[' ? "[]" : "{}", out);
        return;
    }
    char quote[4] = "";
    AUTO_FREE char *value = NULL;
    if (*toml->at == '"' || *toml->at == '\'') {
        value = take_string(toml, quote);
    } else {
        value = xstrndup(toml->at, strcspn(toml->at, ",]}#\r\n"));
        toml->at += strlen(value);
        toml->is_broken |= !*value;
    }
    const char *kept = carry_value(toml->carrier, name, value);
    if (kept)
        buffer_printf(out, "%s%s%s", quote, kept, quote);
}

bool carry_toml(const struct carrier *carrier, const char *text, struct buffer *out)
{
    struct toml toml = {.carrier = carrier, .at = text};
    AUTO_BUFFER struct buffer table = {0};
    AUTO_BUFFER struct buffer header = {0}; /* waits for the table's first carried setting */
    for (skip_blanks(&toml); *toml.at && !toml.is_broken; skip_blanks(&toml)) {
        if (take(&toml, '[')) {
            bool is_array = take(&toml, '[');
            buffer_truncate(&table, 0);
            buffer_truncate(&header, 0);
            AUTO_FREE char *key = take_key(&toml, &table);
            toml.is_broken |= !take(&toml, ']') || (is_array && !take(&toml, ']'));
            buffer_printf(&header, is_array ? "[[%s]]\n" : "[%s]\n", key);
            continue;
        }
        AUTO_BUFFER struct buffer pair = {0};
        filter_pair(&toml, buffer_text(&table), &pair);
        if (!pair.length)
            continue;
        buffer_printf(out, "%s%s\n", buffer_text(&header), buffer_text(&pair));
        buffer_truncate(&header, 0);
    }
    return !toml.is_broken;
}
