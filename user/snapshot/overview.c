#include "snapshot/overview.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "log/describe.h"
#include "snapshot/folds.h"
#include "snapshot/runs_outside.h"

enum {
    MAX_SUMMARY_LINES = 10
};

/* Changes come in order, so a fold's line is among the last few. */
static struct overview_line *find_fold(overview *lines, const struct change *change, size_t length,
                                       const char *reason)
{
    for (size_t i = lines->count; length && i--;) {
        struct overview_line *line = &lines->items[i];
        if (strncmp(line->change->path, change->path, length) != 0)
            break;
        if (line->fold_length == length && line->change->by == change->by &&
            !line->reason == !reason)
            return line;
    }
    return NULL;
}

static void add_change(overview *lines, struct packs *packs, const struct change *change,
                       bool folds)
{
    AUTO_FREE char *reason = runs_outside_reason(packs, change);
    size_t length = folds ? folds_length(change->path) : 0;
    /* A hook or a gitlink must not be lost among the objects of the project's own repository. */
    if (!change->path[length] || (reason && text_starts_with(change->path, ".git/")))
        length = 0;
    struct overview_line *line = find_fold(lines, change, length, reason);
    if (!line) {
        line = VECTOR_PUSH(lines);
        *line = (struct overview_line){change, length, .reason = TAKE_PTR(reason)};
    }
    line->counts[change->after.mode ? change->before.mode != 0 : 2]++;
}

overview overview_make(struct packs *packs, const change_list *changes, bool folds)
{
    overview found = {0};
    VECTOR_FOR_EACH (change, changes)
        if (!change_is_implied(change))
            add_change(&found, packs, change, folds);
    overview sorted = {0};
    for (int pass = 0; pass < 2; pass++)
        VECTOR_FOR_EACH (line, &found)
            if ((line->reason == NULL) == pass)
                *VECTOR_PUSH(&sorted) = *line;
    free(found.items);
    return sorted;
}

void overview_free(overview *lines)
{
    VECTOR_FOR_EACH (line, lines)
        free(line->reason);
    free(lines->items);
}

void overview_format(const struct overview_line *line, struct buffer *out)
{
    static const char *const kinds[] = {"added", "modified", "removed"};
    static const char *const notes[] = {[BY_TASK] = "",
                                        [BY_OUTSIDE] = " [outside]",
                                        [BY_BOTH] = " [task and outside]",
                                        [BY_UNKNOWN] = " [author unknown]"};
    const struct change *change = line->change;
    AUTO_FREE char *path = xstrndup(change->path, line->fold_length ?: strlen(change->path));
    buffer_printf(out, "%-8s ", line->fold_length ? "changed" : change_name(change));
    text_add_printable(out, *path ? path : ".");
    mode_t mode = change->after.mode ?: change->before.mode;
    buffer_add_text(out, line->fold_length || S_ISDIR(mode) ? "/" : "");
    const char *separator = " (";
    for (size_t i = 0; line->fold_length && i < ARRAY_SIZE(kinds); i++) {
        if (line->counts[i])
            buffer_printf(out, "%s%zu %s", separator, line->counts[i], kinds[i]);
        separator = line->counts[i] ? ", " : separator;
    }
    buffer_printf(out, "%s%s%s", line->fold_length ? ")" : "", notes[change->by],
                  line->reason ? ": " : "");
    text_add_printable(out, line->reason ? line->reason : "");
}

void overview_report(struct packs *packs, const struct snapshot *snapshot,
                     const change_list *changes)
{
    AUTO(overview_free) overview lines = overview_make(packs, changes, true);
    AUTO_BUFFER struct buffer text = {0};
    size_t files = 0;
    size_t risks = 0;
    VECTOR_FOR_EACH (line, &lines) {
        if (line->change->by == BY_OUTSIDE)
            continue;
        files += line->counts[0] + line->counts[1] + line->counts[2];
        if (!line->reason || ++risks > MAX_SUMMARY_LINES)
            continue;
        buffer_add_text(&text, risks == 1 ? "bpfsbx: these changes would run outside:\n  " : "  ");
        overview_format(line, &text);
        buffer_add_char(&text, '\n');
    }
    if (risks > MAX_SUMMARY_LINES)
        buffer_printf(&text, "  and %zu more\n", risks - MAX_SUMMARY_LINES);
    if (files)
        buffer_printf(&text,
                      "bpfsbx: the task changed %zu file%s; see 'bpfsbx diff %s', or 'bpfsbx undo "
                      "%s'\n",
                      files, plural(files), snapshot->name, snapshot->name);
    (void)file_write_all(STDERR_FILENO, text.data, text.length);
}
