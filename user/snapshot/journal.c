#include "snapshot/journal.h"

#include <string.h>

#include "base/file.h"

enum {
    MAX_JOURNAL_BYTES = 128 << 20,
    PENDING_BYTES = 64 << 10,
};

int journal_begin(struct journal *journal, int fd)
{
    static const char first[] = {SETTLED, '\0'};
    *journal = (struct journal){.fd = fd, .size = sizeof(first)};
    return file_write_all(fd, first, sizeof(first));
}

/* In place of the first record, for which even a full disk has room. */
static void fail(struct journal *journal)
{
    journal->has_failed = true;
    (void)!pwrite(journal->fd, &(char){LOST_TASK_EVENTS}, 1, 0);
}

void journal_flush(struct journal *journal)
{
    if (file_write_all(journal->fd, journal->pending.data, journal->pending.length) < 0)
        fail(journal);
    journal->pending.length = 0;
}

void journal_add(struct journal *journal, enum journal_kind kind, const char *path)
{
    if (journal->has_failed)
        return;
    size_t length = strlen(path) + 1;
    buffer_add_char(&journal->pending, (char)kind);
    buffer_add(&journal->pending, path, length);
    journal->size += 1 + length;
    if (journal->size > MAX_JOURNAL_BYTES)
        fail(journal);
    if (journal->pending.length >= PENDING_BYTES)
        journal_flush(journal);
}
