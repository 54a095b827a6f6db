#include "snapshot/journal.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"

enum {
    MAX_JOURNAL_BYTES = 128 << 20,
    PENDING_BYTES = 64 << 10,
};

enum counted {
    WRITES,
    CREATIONS,
    REMOVALS,
    ARRIVALS,
    COUNTED_KINDS
};

struct tally {
    int32_t excess[COUNTED_KINDS]; /* those that were seen, less those that tasks made */
    uint32_t moved_to;             /* the number of the path that a task last moved it to */
    bool is_touched;               /* by a task */
    bool is_moved;                 /* so that all below it may be the task's work too */
    bool is_unseen;                /* all below it */
};

void journal_flush(struct journal_writer *writer)
{
    if (file_write_all(writer->fd, writer->pending.data, writer->pending.length) < 0)
        writer->has_failed = true;
    writer->pending.length = 0;
}

void journal_add(struct journal_writer *writer, enum journal_kind kind, const char *path)
{
    if (writer->has_failed)
        return;
    writer->size += strlen(path) + 2;
    writer->has_failed = writer->size > MAX_JOURNAL_BYTES;
    buffer_add_char(&writer->pending, (char)(writer->has_failed ? LOST_TASK_EVENTS : kind));
    buffer_add(&writer->pending, path, strlen(path) + 1);
    if (writer->pending.length >= PENDING_BYTES)
        journal_flush(writer);
}

static void count_record(struct tally *tally, enum journal_kind kind)
{
    static const struct {
        enum journal_kind kind;
        int8_t steps[COUNTED_KINDS];
    } effects[] = {
        {TASK_OPENED, {[WRITES] = -1}},
        {TASK_CREATED, {[CREATIONS] = -1}},
        {TASK_REMOVED, {[REMOVALS] = -1}},
        /* An exchange moves both ways, and the engines do not tell it from a plain rename. */
        {TASK_MOVED_FROM, {[REMOVALS] = -1, [ARRIVALS] = -1}},
        {TASK_MOVED_TO, {[REMOVALS] = -1, [ARRIVALS] = -1}},
        {SEEN_CLOSED, {[WRITES] = 1}},
        {SEEN_CREATED, {[CREATIONS] = 1}},
        {SEEN_REMOVED, {[REMOVALS] = 1}},
        {SEEN_MOVED_TO, {[ARRIVALS] = 1}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(effects); i++)
        for (size_t which = 0; effects[i].kind == kind && which < COUNTED_KINDS; which++)
            tally->excess[which] += effects[i].steps[which];
    tally->is_touched |= kind >= 'a';
    tally->is_moved |= kind == TASK_MOVED_FROM || kind == TASK_MOVED_TO;
    tally->is_unseen |= kind == LOST_SIGHT;
}

/* A file that is renamed while it is open is closed under its new name. */
static void follow_open_files(struct journal *journal)
{
    VECTOR_FOR_EACH (tally, &journal->tallies) {
        if (tally->moved_to && tally->excess[WRITES] < 0) {
            struct tally *later = &journal->tallies.items[tally->moved_to - 1];
            later->excess[WRITES] += tally->excess[WRITES];
        }
    }
}

int journal_read(int fd, struct journal *out)
{
    AUTO_FCLOSE FILE *stream = fdopen(dup(fd), "r");
    if (!stream || fseek(stream, 0, SEEK_SET) < 0)
        return -errno;
    AUTO_FREE char *record = NULL;
    size_t room = 0;
    uint32_t previous = 0;
    for (ssize_t length; (length = getdelim(&record, &room, '\0', stream)) >= 2;) {
        enum journal_kind kind = (enum journal_kind)record[0];
        uint32_t number = hash_table_add(&out->paths, record + 1, strlen(record + 1));
        if (number > out->tallies.count)
            (void)VECTOR_PUSH(&out->tallies);
        count_record(&out->tallies.items[number - 1], kind);
        if (kind == TASK_MOVED_TO && previous)
            out->tallies.items[previous - 1].moved_to = number;
        previous = kind == TASK_MOVED_FROM ? number : 0;
        out->is_incomplete |= kind == LOST_TASK_EVENTS || record[length - 1];
    }
    follow_open_files(out);
    return ferror(stream) ? -EIO : 0;
}

void journal_free(struct journal *journal)
{
    hash_table_free(&journal->paths);
    free(journal->tallies.items);
}

/* The path's own tally, with what it inherits from the directories above it. */
static struct tally tally_of(const struct journal *journal, const char *path)
{
    struct tally found = {0};
    size_t whole = strlen(path);
    for (size_t length = 0; journal->tallies.count && length <= whole; length++) {
        uint32_t number = !length || length == whole || path[length] == '/'
                              ? hash_table_find(&journal->paths, path, length)
                              : 0;
        if (!number)
            continue;
        const struct tally *tally = &journal->tallies.items[number - 1];
        found.is_touched |= length == whole ? tally->is_touched : tally->is_moved;
        found.is_unseen |= tally->is_unseen;
        if (length == whole)
            memcpy(found.excess, tally->excess, sizeof(found.excess));
    }
    return found;
}

bool journal_names_task(const struct journal *journal, const char *path)
{
    return tally_of(journal, path).is_touched;
}

enum author journal_author_of(const struct journal *journal, const struct change *change)
{
    struct tally tally = tally_of(journal, change->path);
    bool has_other = false;
    for (size_t which = 0; which < COUNTED_KINDS; which++)
        has_other |= tally.excess[which] > 0;
    if (!tally.is_touched || has_other) {
        if (journal->is_incomplete)
            return BY_UNKNOWN;
        return tally.is_touched ? BY_BOTH : BY_OUTSIDE;
    }
    return tally.is_unseen && change->before.mode ? BY_UNKNOWN : BY_TASK;
}
