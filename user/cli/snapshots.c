/* bpfsbx snapshots: what the store holds. */
#include <fcntl.h>
#include <inttypes.h>
#include <time.h>

#include "base/cleanup.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/review_options.h"
#include "log/describe.h"
#include "log/json.h"
#include "snapshot/prune.h"

static const char help[] =
    "Usage: bpfsbx snapshots [--json] [--prune]\n\n"
    "List your snapshots, newest first. A size leaves out what a newer one shares.\n\n"
    "      --json   print an array of {name, workspace, time, state, bytes}\n"
    "      --prune  first remove all but the latest of each workspace that exists\n\n"
    "Example:\n"
    "  bpfsbx snapshots --prune\n";

enum {
    JSON,
    PRUNE
};

static const char *state_of(const struct snapshot *snapshot)
{
    static const char *const names[] = {[SNAPSHOT_OPEN] = "interrupted",
                                        [SNAPSHOT_ENDED] = "ended",
                                        [SNAPSHOT_UNDOING] = "interrupted",
                                        [SNAPSHOT_UNDONE] = "ended",
                                        [SNAPSHOT_DAMAGED] = "damaged"};
    AUTO_CLOSE int folder = open(snapshot->folder, O_PATH | O_CLOEXEC);
    return snapshot_is_running(folder, snapshot) ? "running" : names[snapshot->state];
}

static void print_all(const snapshot_list *all, bool is_json)
{
    json_t *rows = json_array();
    if (!is_json && all->count)
        output_line("%-16s %-20s %-11s %10s  %s", "NAME", "TIME", "STATE", "SIZE", "WORKSPACE");
    VECTOR_FOR_EACH (snapshot, all) {
        char time[sizeof("2026-01-02T03:04:05Z")];
        (void)strftime(time, sizeof(time), "%FT%TZ",
                       gmtime(&(time_t){(time_t)(snapshot->id / 1000000)}));
        uint64_t bytes = prune_size_of(all, snapshot);
        json_array_append_new(
            rows, json_pack("{so so ss ss sI}", "name", json_of_text(snapshot->name), "workspace",
                            json_of_text(snapshot->workspace), "time", time, "state",
                            state_of(snapshot), "bytes", (json_int_t)bytes));
        if (!is_json)
            output_line("%-16s %-20s %-11s %7.1f MB  %s", snapshot->name, time, state_of(snapshot),
                        (double)bytes / 1e6, snapshot->workspace);
    }
    if (is_json)
        output_json(rows);
    else
        json_decref(rows);
}

static int run_snapshots(int argc, char **argv)
{
    (void)argc;
    static const char *const switches[] = {[JSON] = "--json", [PRUNE] = "--prune", NULL};
    AUTO(review_options_free) struct review_options options = {0};
    AUTO(snapshot_list_free) snapshot_list all = {0};
    struct error error;
    int result = review_options_parse(argv, switches, &options, &error);
    if (result == 0 && options.help)
        return fputs(help, stdout) < 0 ? EXIT_REFUSED : 0;
    if (result == 0 && (options.name || *options.paths))
        result = error_set(&error, EINVAL, "snapshots takes --json and --prune, and no name");
    if (result == 0 && options.given[PRUNE] &&
        (result = prune_to_latest(options.store, &error)) >= 0)
        report("removed %d snapshot%s", result, plural((uint64_t)result));
    if (result < 0 || store_list(options.store, NULL, &all, &error) < 0) {
        report("%s", error.text);
        return EXIT_REFUSED;
    }
    print_all(&all, options.given[JSON]);
    return output_finish(0);
}

const struct command command_snapshots = {"snapshots", "List the snapshots", run_snapshots};
