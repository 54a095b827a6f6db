/* bpfsbx diff: what changed in the workspace during a run. */
#include "base/cleanup.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/pager.h"
#include "cli/patch.h"
#include "cli/review_options.h"
#include "log/encode.h"
#include "snapshot/overview.h"
#include "snapshot/runs_outside.h"

static const char help[] =
    "Usage: bpfsbx diff [--stat|--json] [NAME] [-- PATH...]\n\n"
    "Show what changed in the workspace during a run with --snapshot, and who\n"
    "changed it. What would run outside the sandbox comes first. NAME is the\n"
    "sandbox's, by default the latest in this workspace.\n\n"
    "      --stat  print one line for each change\n"
    "      --json  print an array of {path, change, by, runs_outside}\n\n"
    "Example:\n"
    "  bpfsbx exec --snapshot -- npm install\n"
    "  bpfsbx diff --stat\n";

enum {
    STAT,
    JSON
};

static void select_changes(change_list *changes, const string_list *paths)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (change, changes) {
        if (review_selects(paths, change->path) && !change_is_implied(change))
            changes->items[kept++] = *change;
        else
            free(change->path);
    }
    changes->count = kept;
}

static void format_json(struct review *review, struct buffer *out)
{
    buffer_add_char(out, '[');
    VECTOR_FOR_EACH (change, &review->changes) {
        buffer_add_text(out, change == review->changes.items ? "{\"path\":" : ",\n{\"path\":");
        encode_string(out, *change->path ? change->path : ".");
        encode_member(out, "change", change_name(change));
        encode_member(out, "by", author_name(change->by));
        AUTO_FREE char *reason = runs_outside_reason(&review->packs, change);
        encode_member(out, "runs_outside", reason);
        buffer_add_text(out, reason ? "}" : ",\"runs_outside\":null}");
    }
    buffer_add_text(out, "]\n");
}

static void format_lines(const overview *lines, bool only_risks, const struct palette *palette,
                         struct buffer *out)
{
    VECTOR_FOR_EACH (line, lines) {
        if (line->reason && line == lines->items)
            buffer_printf(out, "%sWould run outside the sandbox:%s\n", palette->warning,
                          palette->plain);
        if (!line->reason && only_risks)
            return;
        if (!line->reason && line != lines->items && line[-1].reason)
            buffer_add_text(out, "Other changes:\n");
        buffer_add_text(out, "  ");
        overview_format(line, out);
        buffer_add_char(out, '\n');
    }
}

/* A path that is asked for is shown in full, even in a directory that is otherwise folded. */
static int write_text(struct review *review, const struct review_options *options, int fd)
{
    const struct palette *palette = palette_for(STDOUT_FILENO);
    AUTO(overview_free)
    overview lines = overview_make(&review->packs, &review->changes, !options->below.count);
    AUTO_BUFFER struct buffer text = {0};
    format_lines(&lines, !options->given[STAT], palette, &text);
    int result = file_write_all(fd, text.data, text.length);
    for (size_t i = 0; result == 0 && !options->given[STAT] && i < lines.count; i++) {
        const struct overview_line *line = &lines.items[i];
        if (line->fold_length && line->reason)
            continue;
        buffer_truncate(&text, 0);
        buffer_printf(&text, "\n%s", palette->warning);
        overview_format(line, &text);
        buffer_printf(&text, "%s\n", palette->plain);
        if (!line->fold_length)
            patch_format(&review->packs, line->change, palette, &text);
        result = file_write_all(fd, text.data, text.length);
    }
    return result;
}

static int show(struct review_options *options, struct error *error)
{
    AUTO(review_close) struct review review = {0};
    int result = review_options_open(options, &review, error);
    if (result < 0)
        return result;
    select_changes(&review.changes, &options->below);
    /* A slow reader must not keep other runs waiting. */
    review_unlock(&review);
    if (options->given[JSON]) {
        AUTO_BUFFER struct buffer bytes = {0};
        format_json(&review, &bytes);
        result = file_write_all(STDOUT_FILENO, bytes.data, bytes.length);
    } else if (review.changes.count) {
        struct pager pager = pager_open();
        result = pager_close(&pager, write_text(&review, options, pager.fd));
    }
    errno = -result;
    return result < 0 ? error_errno(error, "cannot write the output") : 0;
}

static int run_diff(int argc, char **argv)
{
    (void)argc;
    static const char *const switches[] = {[STAT] = "--stat", [JSON] = "--json", NULL};
    AUTO(review_options_free) struct review_options options = {0};
    struct error error;
    int result = review_options_parse(argv, switches, &options, &error);
    if (result == 0 && options.help)
        return fputs(help, stdout) < 0 ? EXIT_REFUSED : 0;
    if (result == 0 && options.given[STAT] && options.given[JSON])
        result = error_set(&error, EINVAL, "give --stat or --json, not both");
    if (result == 0 && show(&options, &error) == 0)
        return 0;
    report("%s", error.text);
    return EXIT_REFUSED;
}

const struct command command_diff = {"diff", "Show what a run changed", run_diff};
