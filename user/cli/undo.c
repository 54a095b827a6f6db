/* bpfsbx undo: put back what a task changed. */
#include "snapshot/undo.h"

#include "base/cleanup.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/review_options.h"
#include "log/describe.h"
#include "log/encode.h"
#include "snapshot/overview.h"

static const char help[] =
    "Usage: bpfsbx undo [--dry-run] [--force] [--json] [NAME] [-- PATH...]\n\n"
    "Put back what the task changed in a run with --snapshot, and keep your own\n"
    "changes. NAME is the sandbox's, by default the latest in this workspace.\n\n"
    "      --dry-run  only say what it would do\n"
    "      --force    also take back what you changed too, or changed after the run\n"
    "      --json     print one object: {restored, name, left: [{path, why}]}\n\n"
    "Exits with 0, with 1 if something was left, or with 125.\n\n"
    "Example:\n"
    "  bpfsbx undo -- package.json node_modules\n";

enum {
    DRY_RUN,
    FORCE,
    JSON
};

static void print_json(const struct undo_result *result)
{
    AUTO_BUFFER struct buffer out = {0};
    buffer_printf(&out, "{\"restored\":%zu", result->restored);
    encode_member(&out, "name", result->name);
    buffer_add_text(&out, ",\"left\":[");
    VECTOR_FOR_EACH (left, &result->left) {
        buffer_add_text(&out, left == result->left.items ? "{\"path\":" : ",{\"path\":");
        encode_string(&out, left->path);
        encode_member(&out, "why", left->why);
        buffer_add_char(&out, '}');
    }
    printf("%s]}\n", buffer_text(&out));
}

static void print_text(const struct undo_result *result, bool is_dry_run)
{
    size_t count = result->restored;
    VECTOR_FOR_EACH (step, &result->plan)
        if (is_dry_run && undo_is_counted(step))
            output_line("would %s %s", step->after.mode ? "restore" : "remove",
                        *step->path ? step->path : ".");
    VECTOR_FOR_EACH (left, &result->left)
        output_line("%s %s: %s", is_dry_run ? "would leave" : "left", left->path, left->why);
    if (result->name)
        output_line("took back %zu change%s; 'bpfsbx undo %s' brings that back", count,
                    plural(count), result->name);
    else if (!count && !result->left.count)
        output_line("nothing to undo");
}

static int run_undo(int argc, char **argv)
{
    (void)argc;
    static const char *const switches[] = {
        [DRY_RUN] = "--dry-run", [FORCE] = "--force", [JSON] = "--json", NULL};
    AUTO(review_options_free) struct review_options options = {0};
    AUTO(review_close) struct review review = {0};
    AUTO(undo_result_free) struct undo_result result = {0};
    struct error error;
    int parsed = review_options_parse(argv, switches, &options, &error);
    if (parsed == 0 && options.help)
        return fputs(help, stdout) < 0 ? EXIT_REFUSED : 0;
    struct undo_options undo = {&options.below, options.given[FORCE], options.given[DRY_RUN]};
    if (parsed < 0 || review_options_open(&options, &review, &error) < 0 ||
        undo_run(&review, &undo, &result, &error) < 0) {
        report("%s", error.text);
        return EXIT_REFUSED;
    }
    review_close(&review);
    if (options.given[JSON])
        print_json(&result);
    else
        print_text(&result, undo.is_dry_run);
    return output_finish(result.left.count != 0);
}

const struct command command_undo = {"undo", "Put back what a run changed", run_undo};
