#include "snapshot/authors.h"

#include <string.h>

#include "base/cleanup.h"
#include "snapshot/journal.h"

enum {
    MAX_HOPS = 8, /* of one file, through renames; a directory can be moved in circles */
    MAX_FOLLOWED = 200000,
};

enum counted {
    WRITES,
    CREATIONS,
    REMOVALS,
    ARRIVALS,
    COUNTED_KINDS
};

enum mark {
    TOUCHED = 1 << 0, /* by a task */
    BY_OTHER = 1 << 1,
    UNSEEN = 1 << 2,
};

struct tally {
    int32_t excess[COUNTED_KINDS]; /* those that were seen, less those that tasks made */
    uint32_t last_move;            /* away from this path; its number in `moves`, or 0 */
    uint8_t marks;                 /* enum mark */
    uint8_t marks_below;           /* the same, for all below it */
    bool is_unsettled;
};

struct move {
    uint32_t to;      /* the number of a path */
    uint32_t earlier; /* the move from the same path before this one, or 0 */
};

static struct tally *tally_at(const struct authors *authors, uint32_t number)
{
    return &authors->tallies.items[number - 1];
}

static uint32_t add_path(struct authors *authors, const char *path)
{
    uint32_t number = hash_table_add(&authors->paths, path, strlen(path));
    if (number > authors->tallies.count)
        (void)VECTOR_PUSH(&authors->tallies);
    return number;
}

/* The tally of the path's first bytes, if they name it or a directory above it. */
static const struct tally *find_start(const struct authors *authors, const char *path,
                                      size_t length)
{
    uint32_t number = !length || !path[length] || path[length] == '/'
                          ? hash_table_find(&authors->paths, path, length)
                          : 0;
    return number ? tally_at(authors, number) : NULL;
}

static void count_record(struct authors *authors, uint32_t number, enum journal_kind kind)
{
    static const struct {
        enum journal_kind kind;
        uint8_t marks;
        uint8_t marks_below;
        int32_t steps[COUNTED_KINDS];
    } effects[] = {
        {TASK_OPENED, TOUCHED, 0, {[WRITES] = -1}},
        {TASK_CREATED, TOUCHED, 0, {[CREATIONS] = -1}},
        {TASK_REMOVED, TOUCHED, 0, {[REMOVALS] = -1}},
        {TASK_TOUCHED, TOUCHED, 0, {0}},
        /* An exchange moves both ways, and the engines do not tell it from a plain rename. */
        {TASK_MOVED_FROM, TOUCHED, TOUCHED, {[REMOVALS] = -1, [ARRIVALS] = -1}},
        {TASK_MOVED_TO, TOUCHED, TOUCHED, {[REMOVALS] = -1, [ARRIVALS] = -1}},
        {SEEN_CLOSED, 0, 0, {[WRITES] = 1}},
        {SEEN_CREATED, 0, 0, {[CREATIONS] = 1}},
        {SEEN_REMOVED, 0, 0, {[REMOVALS] = 1}},
        {SEEN_MOVED_TO, 0, 0, {[ARRIVALS] = 1}},
        {STILL_OPEN, 0, 0, {[WRITES] = -1}},
        {LOST_SIGHT, 0, UNSEEN, {0}},
    };
    struct tally *tally = tally_at(authors, number);
    for (size_t i = 0; i < ARRAY_SIZE(effects); i++) {
        if (effects[i].kind != kind)
            continue;
        tally->marks |= effects[i].marks;
        tally->marks_below |= effects[i].marks_below;
        for (size_t which = 0; which < COUNTED_KINDS; which++)
            tally->excess[which] += effects[i].steps[which];
    }
    if (!tally->is_unsettled)
        *VECTOR_PUSH(&authors->unsettled) = number;
    tally->is_unsettled = true;
}

/* Where tasks have moved a path or a directory above it. */
static void list_destinations(const struct authors *authors, const char *path, size_t most_of_each,
                              string_list *out)
{
    for (size_t length = strlen(path); authors->moves.count && length; length--) {
        const struct tally *tally = find_start(authors, path, length);
        uint32_t number = tally ? tally->last_move : 0;
        for (size_t taken = 0; number && taken < most_of_each; taken++) {
            const struct move *move = &authors->moves.items[number - 1];
            *VECTOR_PUSH(out) =
                xasprintf("%s%s", hash_table_key(&authors->paths, move->to), path + length);
            number = move->earlier;
        }
    }
}

/* A file that is renamed while it is open is closed under its new name. */
static void follow_open_file(struct authors *authors, uint32_t number)
{
    struct tally *opened = tally_at(authors, number);
    AUTO(string_list_free) string_list names = {0};
    list_destinations(authors, hash_table_key(&authors->paths, number), 1, &names);
    for (size_t i = 0; i < names.count && i < MAX_HOPS && opened->excess[WRITES] < 0; i++) {
        const char *name = names.items[i];
        uint32_t closed = hash_table_find(&authors->paths, name, strlen(name));
        if (closed && tally_at(authors, closed)->excess[WRITES] > 0) {
            tally_at(authors, closed)->excess[WRITES]--;
            opened->excess[WRITES]++;
        }
        list_destinations(authors, name, 1, &names);
    }
}

/* A task's call may have failed or gone unseen, and must not stand for someone's later change. */
static void settle(struct authors *authors)
{
    VECTOR_FOR_EACH (number, &authors->unsettled)
        if (tally_at(authors, *number)->excess[WRITES] < 0)
            follow_open_file(authors, *number);
    VECTOR_FOR_EACH (number, &authors->unsettled) {
        struct tally *tally = tally_at(authors, *number);
        tally->marks_below |= tally->excess[ARRIVALS] > 0 ? BY_OTHER : 0;
        for (size_t which = 0; which < COUNTED_KINDS; which++)
            tally->marks |= tally->excess[which] > 0 ? BY_OTHER : 0;
        memset(tally->excess, 0, sizeof(tally->excess));
        tally->is_unsettled = false;
    }
    authors->unsettled.count = 0;
}

/* The user's work stays theirs when a task moves it. */
static void follow_others_work(struct authors *authors)
{
    AUTO(string_list_free) string_list names = {0};
    for (uint32_t number = 1; number <= authors->tallies.count; number++)
        if (tally_at(authors, number)->marks & BY_OTHER && names.count < MAX_FOLLOWED)
            list_destinations(authors, hash_table_key(&authors->paths, number), MAX_FOLLOWED,
                              &names);
    size_t next = 0;
    for (int hop = 0; hop < MAX_HOPS; hop++) {
        for (size_t end = names.count; next < end && names.count < MAX_FOLLOWED; next++) {
            struct tally *tally = tally_at(authors, add_path(authors, names.items[next]));
            if (!(tally->marks & BY_OTHER))
                list_destinations(authors, names.items[next], MAX_FOLLOWED, &names);
            tally->marks |= BY_OTHER;
        }
    }
    if (names.count >= MAX_FOLLOWED)
        count_record(authors, add_path(authors, ""), LOST_SIGHT);
}

void authors_read(int journal, struct authors *out)
{
    authors_free(out);
    AUTO_FCLOSE FILE *stream = fdopen(dup(journal), "r");
    out->is_incomplete = !stream || fseek(stream, 0, SEEK_SET) < 0;
    if (!stream)
        return;
    AUTO_FREE char *record = NULL;
    size_t room = 0;
    uint32_t source = 0;
    for (ssize_t length; (length = getdelim(&record, &room, '\0', stream)) > 0;) {
        out->is_incomplete |= length < 2 || record[length - 1] || *record == LOST_TASK_EVENTS;
        if (length < 2 || record[length - 1])
            break;
        enum journal_kind kind = (unsigned char)*record;
        uint32_t number = add_path(out, record + 1);
        count_record(out, number, kind);
        if (kind == SETTLED)
            settle(out);
        if (kind == TASK_MOVED_TO && source) {
            *VECTOR_PUSH(&out->moves) = (struct move){number, tally_at(out, source)->last_move};
            tally_at(out, source)->last_move = (uint32_t)out->moves.count;
        }
        source = kind == TASK_MOVED_FROM ? number : 0;
    }
    out->is_incomplete |= ferror(stream) != 0;
    settle(out);
    follow_others_work(out);
}

void authors_free(struct authors *authors)
{
    hash_table_free(&authors->paths);
    free(authors->tallies.items);
    free(authors->moves.items);
    free(authors->unsettled.items);
    *authors = (struct authors){0};
}

/* The path's own marks, with those that it inherits. */
static unsigned marks_of(const struct authors *authors, const char *path)
{
    unsigned marks = 0;
    for (const char *end = path;; end = strchrnul(end + 1, '/')) {
        const struct tally *tally = find_start(authors, path, (size_t)(end - path));
        if (tally)
            marks |= *end ? tally->marks_below : tally->marks;
        if (!*end)
            return marks;
    }
}

bool authors_suspect(const struct authors *authors, const char *path)
{
    return authors->is_incomplete ||
           (authors->tallies.count > 1 && marks_of(authors, path) & TOUCHED);
}

static enum author author_of(const struct authors *authors, unsigned marks)
{
    if (marks & TOUCHED && !(marks & BY_OTHER))
        return marks & UNSEEN ? BY_UNKNOWN : BY_TASK;
    if (authors->is_incomplete)
        return BY_UNKNOWN;
    return marks & TOUCHED ? BY_BOTH : BY_OUTSIDE;
}

void authors_assign(const struct authors *authors, change_list *changes)
{
    AUTO(hash_table_free) struct hash_table inodes = {0};
    VECTOR_FOR_EACH (change, changes) {
        change->by = author_of(authors, marks_of(authors, change->path));
        if (change->by == BY_TASK && change->before.inode)
            (void)hash_table_add(&inodes, &change->before.inode, sizeof(uint64_t));
    }
    /* A write through one hard link changes the others, and nothing reports those. */
    VECTOR_FOR_EACH (change, changes)
        if (change->by == BY_OUTSIDE && change->before.inode == change->after.inode &&
            hash_table_find(&inodes, &change->before.inode, sizeof(uint64_t)))
            change->by = author_of(authors, marks_of(authors, change->path) | TOUCHED);
}
