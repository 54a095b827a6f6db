#include "policy/read/joined_list.h"

#include <string.h>

#include "base/text.h"

#define TRIMMED LIST_SPACES "\"'"

enum {
    MOST_ITEMS = 1024,
    MOST_SHOWN = 8,
};

string_list joined_list_split(const char *text, const char *separators)
{
    string_list items = {0};
    bool has_brackets = text[0] == '[' && text_ends_with(text, "]");
    AUTO_FREE char *copy = has_brackets ? xstrndup(text + 1, strlen(text) - 2) : xstrdup(text);
    char *rest = copy;
    for (char *item; items.count < MOST_ITEMS && (item = strsep(&rest, separators));) {
        item += strspn(item, TRIMMED "-");
        size_t length = strlen(item);
        while (length && strchr(TRIMMED, item[length - 1]))
            length--;
        if (length)
            *VECTOR_PUSH(&items) = xstrndup(item, length);
    }
    return items;
}

static void add_quoted(struct buffer *out, const char *text)
{
    buffer_add_char(out, '"');
    for (; *text; text++)
        buffer_printf(out, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    buffer_add_char(out, '"');
}

char *joined_list_format(const char *origin, const string_list *items)
{
    bool is_flag = text_starts_with(origin, "--");
    AUTO_FREE char *flag = xstrndup(origin, strcspn(origin, " ="));
    AUTO_BUFFER struct buffer out = {0};
    buffer_add_text(&out, is_flag ? "" : "[");
    for (size_t i = 0; i < items->count && i <= MOST_SHOWN; i++) {
        AUTO_FREE char *option = text_of_flag(flag, items->items[i]);
        if (i)
            buffer_add_text(&out, is_flag ? " " : ", ");
        if (i == MOST_SHOWN)
            buffer_add_text(&out, "...");
        else if (is_flag)
            buffer_add_text(&out, option);
        else
            add_quoted(&out, items->items[i]);
    }
    buffer_add_text(&out, is_flag ? "" : "]");
    return buffer_take(&out);
}

int joined_list_refuse(const char *origin, const string_list *items, struct error *error)
{
    AUTO_FREE char *list = joined_list_format(origin, items);
    return error_set(error, EINVAL, "this is read as one item, not a list; write %s", list);
}
