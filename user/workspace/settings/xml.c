/* Filters Maven's XML. Attributes and comments are dropped, and entities stay as written. */
#include <string.h>

#include "base/text.h"
#include "workspace/settings/carry.h"

/* Moves past the next such text. */
static bool skip_past(const char **at, const char *end)
{
    const char *found = strstr(*at, end);
    if (found)
        *at = found + strlen(end);
    return found;
}

/* Takes text, comments and declarations, up to the next tag. */
static bool take_text(const char **at, struct buffer *text)
{
    for (;;) {
        const char *start = *at;
        *at += strcspn(start, "<");
        buffer_add(text, start, (size_t)(*at - start));
        if (text_starts_with(*at, "<![CDATA[")) {
            start = *at + strlen("<![CDATA[");
            if (!skip_past(at, "]]>"))
                return false;
            buffer_add(text, start, (size_t)(*at - start) - strlen("]]>"));
        } else if (!text_starts_with(*at, "<!") && !text_starts_with(*at, "<?")) {
            return **at;
        } else if (!skip_past(at, text_starts_with(*at, "<!--") ? "-->" : ">")) {
            return false;
        }
    }
}

static void filter_leaf(const struct carrier *carrier, const char *name, const struct buffer *text,
                        struct buffer *out)
{
    AUTO_FREE char *value = text_trim(buffer_text(text), text->length);
    const char *kept = *value ? carry_value(carrier, name, value) : NULL;
    if (kept)
        buffer_add_text(out, kept);
}

/* Starts at an opening tag. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by CARRY_MAX_NAME_BYTES
static bool filter_element(const struct carrier *carrier, const char **at, const char *parent,
                           struct buffer *out)
{
    AUTO_FREE char *tag = xstrndup(*at + 1, strcspn(*at + 1, " \t\r\n/>"));
    AUTO_FREE char *name = parent ? xasprintf("%s.%s", parent, tag) : xstrdup(tag);
    if (strlen(name) > CARRY_MAX_NAME_BYTES || !skip_past(at, ">"))
        return false;
    if ((*at)[-2] == '/')
        return true;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer inner = {0};
    bool is_leaf = true;
    bool has_lost_url = false; /* Maven refuses to start if a mirror has none */
    for (; take_text(at, &text) && (*at)[1] != '/'; is_leaf = false) {
        bool is_url = text_starts_with(*at, "<url>");
        size_t before = inner.length;
        if (!filter_element(carrier, at, name, &inner))
            return false;
        has_lost_url |= is_url && inner.length == before;
    }
    if (!text_starts_with(*at, "</") || !text_starts_with(*at + 2, tag) || !skip_past(at, ">"))
        return false;
    if (is_leaf)
        filter_leaf(carrier, name, &text, &inner);
    else /* marks where a server or a mirror ends */
        carry_note_raw(carrier, name, "");
    if (inner.length && !has_lost_url)
        buffer_printf(out, "<%s>%s%s</%s>\n", tag, is_leaf ? "" : "\n", buffer_text(&inner), tag);
    return true;
}

bool carry_xml(const struct carrier *carrier, const char *text, struct buffer *out)
{
    AUTO_BUFFER struct buffer prologue = {0};
    return !*text || (take_text(&text, &prologue) && filter_element(carrier, &text, NULL, out));
}
