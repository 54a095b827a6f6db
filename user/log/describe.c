#include "log/describe.h"

#include <string.h>

#include "base/alloc.h"
#include "base/host_name.h"
#include "base/text.h"

const struct palette *palette_for(int fd)
{
    static const struct palette none = {"", "", "", "", ""};
    static const struct palette colours = {"\033[31m", "\033[33m", "\033[32m", "\033[2m",
                                           "\033[0m"};
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if ((refusal && *refusal) || (terminal && !strcmp(terminal, "dumb")) || !isatty(fd))
        return &none;
    return &colours;
}

static void add_shortened(struct buffer *out, const char *text, size_t limit)
{
    size_t length = strlen(text);
    if (length > limit) {
        AUTO_FREE char *start = xstrndup(text, limit / 2);
        text_add_printable(out, start);
        buffer_add_text(out, "...");
        text += length - limit / 2;
    }
    text_add_printable(out, text);
}

void describe_action(struct buffer *out, const struct decision *decision, size_t limit)
{
    buffer_printf(out, "%s ", op_name(decision->op));
    add_shortened(out, decision->target, limit);
    if (decision->other) {
        buffer_add_text(out, ", with ");
        add_shortened(out, decision->other, limit);
    }
    if (decision->protocol && strcmp(decision->protocol, "tcp") != 0) {
        buffer_add_text(out, " over ");
        add_shortened(out, decision->protocol, limit);
    }
}

void describe_question(struct buffer *out, const struct decision *question)
{
    describe_action(out, question, SIZE_MAX);
    if (!question->comm)
        return;
    /* The task chooses its own name, which must not pass for a part of the question. */
    buffer_add_text(out, " (");
    for (const char *at = question->comm; *at; at++)
        buffer_printf(out, host_name_allows(*at) ? "%c" : "\\x%02x", (unsigned char)*at);
    buffer_printf(out, "[%u])", question->pid);
}

void describe_remedy(struct buffer *out, const char *remedy)
{
    buffer_add_text(out, remedy ? "to allow: " : "no flag allows this");
    text_add_printable(out, remedy ? remedy : "");
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
