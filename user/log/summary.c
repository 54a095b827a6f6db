#include "log/summary.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum {
    MAX_PER_KIND = 6,
    MAX_PER_GROUP = 3,
    MAX_NAME_BYTES = 200,
    MAX_REMEDY_BYTES = 1000,
};

static enum summary_kind kind_of(const struct decision *denial)
{
    if (!op_is_on_file(denial->op))
        return SUMMARY_OTHER;
    for (const char *dot = denial->target; *dot && (dot = strchr(dot + 1, '.'));)
        if (dot[-1] == '/')
            return SUMMARY_HIDDEN_FILE;
    return SUMMARY_FILE;
}

static void fill_entry(struct summary_entry *entry, const struct decision *denial)
{
    struct buffer text = {0};
    describe_action(&text, denial, MAX_NAME_BYTES);
    entry->action = buffer_take(&text);

    const char *rule = denial->rule && strcmp(denial->rule, "default") != 0 ? denial->rule : NULL;
    const char *details[] = {denial->comm, denial->reason, rule};
    for (size_t i = 0; i < ARRAY_SIZE(details); i++) {
        if (!details[i] || !*details[i])
            continue;
        AUTO_FREE char *detail = xstrndup(details[i], MAX_NAME_BYTES);
        buffer_printf(&text, "%s%s", text.length ? ", " : "", details[i] == rule ? "rule " : "");
        text_add_printable(&text, detail);
    }
    entry->details = buffer_take(&text);

    /* A shortened flag would grant something else, so a long one is not shown. */
    bool fits = !denial->remedy || strlen(denial->remedy) <= MAX_REMEDY_BYTES;
    describe_remedy(&text, fits ? denial->remedy : "a flag too long to show; a log has it");
    entry->remedy = buffer_take(&text);
    entry->count = 1;
}

void summary_add(struct summary *summary, const struct decision *denial)
{
    summary->total++;
    summary->has_blocked |= denial->verdict == VERDICT_DENY;

    const char *target = denial->target;
    const char *reason = denial->reason ? denial->reason : "";
    const char *last =
        strrchr(target, op_is_on_file(denial->op) || denial->op == OP_HTTP ? '/' : ':');
    size_t group_length = last ? (size_t)(last - target) : strlen(target);

    __auto_type entries = &summary->entries[kind_of(denial)];
    struct summary_entry *neighbour = NULL;
    size_t neighbours = 0;
    VECTOR_FOR_EACH (entry, entries) {
        if (entry->op != denial->op || entry->group_length != group_length ||
            memcmp(entry->target, target, group_length) != 0)
            continue;
        /* Requests to one path may differ in the operation, which only the reason names. */
        if (!strcmp(entry->target + group_length, target + group_length) &&
            (denial->op != OP_HTTP || !strcmp(entry->reason, reason))) {
            entry->count++;
            return;
        }
        neighbour = entry;
        neighbours++;
    }
    if (entries->count < MAX_PER_KIND && neighbours < MAX_PER_GROUP) {
        struct summary_entry *entry = VECTOR_PUSH(entries);
        *entry = (struct summary_entry){.op = denial->op,
                                        .target = xstrdup(target),
                                        .reason = xstrdup(reason),
                                        .group_length = group_length};
        fill_entry(entry, denial);
    } else if (neighbour) {
        neighbour->nearby++;
    } else {
        summary->unlisted++;
    }
}

static void format_entry(const struct summary_entry *entry, const struct palette *palette,
                         struct buffer *out)
{
    buffer_printf(out, "  %s%s%s", palette->bad, entry->action, palette->plain);
    if (*entry->details)
        buffer_printf(out, " (%s)", entry->details);
    if (entry->count > 1)
        buffer_printf(out, ", %" PRIu64 " times", entry->count);
    if (entry->nearby)
        buffer_printf(out, ", and %" PRIu64 " more like it", entry->nearby);
    buffer_add_char(out, '\n');
}

/* Entries that share a remedy stand together above it. */
static void format_kind(const struct summary_entry *entries, size_t count,
                        const struct palette *palette, struct buffer *out)
{
    bool is_shown[MAX_PER_KIND] = {0};
    for (size_t first = 0; first < count; first++) {
        if (is_shown[first])
            continue;
        for (size_t i = first; i < count; i++) {
            if (strcmp(entries[i].remedy, entries[first].remedy) != 0)
                continue;
            format_entry(&entries[i], palette, out);
            is_shown[i] = true;
        }
        buffer_printf(out, "      %s\n", entries[first].remedy);
    }
}

void summary_format(const struct summary *summary, uint64_t lost, bool has_log,
                    const struct palette *palette, struct buffer *out)
{
    if (summary->total)
        buffer_printf(out, "bpfsbx: %s %" PRIu64 " operation%s:\n",
                      summary->has_blocked ? "denied"
                                           : "audit mode blocked nothing, but would deny",
                      summary->total, plural(summary->total));
    for (size_t kind = 0; kind < SUMMARY_KIND_COUNT; kind++)
        format_kind(summary->entries[kind].items, summary->entries[kind].count, palette, out);
    if (summary->unlisted)
        buffer_printf(out, "  and %" PRIu64 " more; %s\n", summary->unlisted,
                      has_log ? "'bpfsbx log --denied LOG' shows them all"
                              : "--log FILE records them all");
    if (summary->total && !summary->has_blocked)
        buffer_printf(out, "  %s'bpfsbx learn LOG' makes a policy of these\n",
                      has_log ? "" : "with --log LOG, ");
    if (lost)
        buffer_printf(out,
                      "bpfsbx: %s%" PRIu64
                      " event%s came too fast and went unrecorded%s; no verdict changed\n",
                      palette->warning, lost, plural(lost), palette->plain);
}

void summary_free(struct summary *summary)
{
    for (size_t kind = 0; kind < SUMMARY_KIND_COUNT; kind++) {
        VECTOR_FOR_EACH (entry, &summary->entries[kind]) {
            free(entry->target);
            free(entry->reason);
            free(entry->action);
            free(entry->details);
            free(entry->remedy);
        }
        free(summary->entries[kind].items);
    }
    *summary = (struct summary){0};
}
