#include "log/printer.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "log/describe.h"
#include "log/reader.h"

enum {
    SHORT_ID_BYTES = 13 /* as crictl shows a container's */
};

struct printer {
    const struct print_options *options;
    const struct palette *palette;
};

static void add_field(struct buffer *out, const char *before, const char *text)
{
    if (!text)
        return;
    buffer_add_text(out, before);
    text_add_printable(out, text);
}

static void add_list(struct buffer *out, struct record *record, const char *key, const char *before,
                     const char *between, void (*add)(struct buffer *, const char *))
{
    const json_t *list = json_object_get(record->json, key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = record_text_of(record, json_array_get(list, i));
        buffer_add_text(out, i ? between : before);
        add(out, text ? text : "");
    }
}

static void add_decision(struct buffer *out, const struct record *record,
                         const struct palette *palette)
{
    const struct decision *decision = &record->decision;
    const char *colours[VERDICT_COUNT] = {
        [VERDICT_ALLOW] = palette->good,
        [VERDICT_DENY] = palette->bad,
        [VERDICT_WOULD_DENY] = palette->warning,
    };
    buffer_printf(out, "%s%s%s ", decision->is_probe ? palette->faint : colours[decision->verdict],
                  verdict_name(decision->verdict), palette->plain);
    describe_action(out, decision, SIZE_MAX);
    buffer_add_text(out, " (");
    if (decision->comm || decision->pid) {
        add_field(out, "", decision->comm);
        buffer_printf(out, "[%" PRIu32 "], ", decision->pid);
    }
    add_field(out, "rule ", decision->rule);
    add_field(out, ", ", decision->reason);
    buffer_add_text(out, decision->is_probe ? ", harmless)" : ")");
    if (json_object_get(record->json, "count"))
        buffer_printf(out, ", %" PRIu64 " more time%s", record->count, plural(record->count));
    add_field(out, "; failed: ", decision->error);
    if ((decision->remedy || record->has_no_remedy) && !decision->is_probe) {
        buffer_add_text(out, "; ");
        describe_remedy(out, decision->remedy);
    }
}

static void add_start(struct buffer *out, struct record *record)
{
    buffer_add_text(out, "start");
    add_list(out, record, "command", " ", " ", text_add_shell_word);
    add_field(out, "; mode ", record_text(record, "mode"));
    add_field(out, ", engine ", record_text(record, "engine"));
    add_field(out, ", workspace ", record_text(record, "workspace"));
    add_list(out, record, "gaps", "; gaps: ", ", ", text_add_printable);
}

static void add_exit(struct buffer *out, struct record *record)
{
    buffer_printf(out, "exit %" JSON_INTEGER_FORMAT,
                  json_integer_value(json_object_get(record->json, "status")));
    const char *reason = record_text(record, "reason");
    if (reason && strcmp(reason, "exited") != 0)
        add_field(out, ", ", reason);
    add_field(out, ": ", record_text(record, "error"));
    const char *separator = "; ";
    const char *key;
    json_t *total;
    json_object_foreach (json_object_get(record->json, "totals"), key, total) {
        if (!json_integer_value(total))
            continue;
        add_field(out, separator, key);
        buffer_printf(out, " %" JSON_INTEGER_FORMAT, json_integer_value(total));
        separator = ", ";
    }
}

static void add_event(struct buffer *out, struct record *record, const struct palette *palette)
{
    switch (record->kind) {
    case RECORD_DECISION:
        add_decision(out, record, palette);
        break;
    case RECORD_START:
        add_start(out, record);
        break;
    case RECORD_LOST:
        buffer_printf(out, "%slost%s %" PRIu64 " event%s", palette->warning, palette->plain,
                      record->count, plural(record->count));
        break;
    case RECORD_RELOAD:
        buffer_add_text(out, "reload");
        add_list(out, record, "added", " ", " ", text_add_shell_word);
        add_field(out, "; failed: ", record_text(record, "error"));
        break;
    case RECORD_EXIT:
        add_exit(out, record);
        break;
    case RECORD_WARNING:
        buffer_printf(out, "%swarning%s", palette->warning, palette->plain);
        add_field(out, ": ", record_text(record, "message"));
        break;
    case RECORD_COMMAND:
    case RECORD_COMMAND_EXIT:
        buffer_printf(out, "command %" JSON_INTEGER_FORMAT ":",
                      json_integer_value(json_object_get(record->json, "command_id")));
        add_list(out, record, "command", " ", " ", text_add_shell_word);
        if (record->kind == RECORD_COMMAND_EXIT) {
            buffer_add_char(out, ' ');
            add_exit(out, record);
        }
        break;
    case RECORD_ASK:
        buffer_printf(out, "%sask%s %" PRIu32 ": ", palette->warning, palette->plain,
                      record->decision.ask_id);
        describe_question(out, &record->decision);
        break;
    case RECORD_UNKNOWN:
        text_add_printable(out, record->event);
        break;
    }
}

static bool is_wanted(const struct print_options *options, const struct record *record)
{
    if (options->sandbox && strcmp(options->sandbox, record->sandbox) != 0)
        return false;
    return !options->only_denied || record->kind == RECORD_LOST ||
           (record->kind == RECORD_DECISION && record->decision.verdict != VERDICT_ALLOW);
}

static void print_record(void *context, struct record *record)
{
    const struct printer *printer = context;
    if (!is_wanted(printer->options, record))
        return;
    AUTO_BUFFER struct buffer line = {0};
    add_field(&line, printer->palette->faint, record->time);
    add_field(&line, " ", record->sandbox);
    const char *container = record_text(record, "container");
    AUTO_FREE char *short_id = container ? xstrndup(container, SHORT_ID_BYTES) : NULL;
    add_field(&line, "/", short_id);
    buffer_printf(&line, "%s ", printer->palette->plain);
    add_event(&line, record, printer->palette);
    puts(line.data);
}

int printer_print_fd(int fd, const char *name, const struct print_options *options,
                     struct error *error)
{
    struct printer printer = {options, palette_for(STDOUT_FILENO)};
    return reader_read_fd(fd, name, &(struct record_handler){print_record, &printer}, error);
}

int printer_print_path(const char *path, bool follow, const struct print_options *options,
                       struct error *error)
{
    struct printer printer = {options, palette_for(STDOUT_FILENO)};
    const struct record_handler handler = {print_record, &printer};
    return (follow ? reader_follow_path : reader_read_path)(path, &handler, error);
}
