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
    /* A task touched it under the name that it had before, or after, someone else moved it. */
    TOUCHED_EARLIER = 1 << 3,
    TOUCHED_LATER = 1 << 4,
    TOUCHED_ELSEWHERE = TOUCHED_EARLIER | TOUCHED_LATER,
    WORKED_IN = 1 << 5, /* a task touched something below it */
};

enum route {
    TASKS_MOVES,
    OTHERS_MOVES,
    OTHERS_MOVES_BACK,
    ROUTES
};

struct tally {
    int32_t excess[COUNTED_KINDS]; /* those that were seen, less those that tasks made */
    uint32_t last_move[ROUTES];    /* away from this path; its number in `moves`, or 0 */
    int32_t unclosed;              /* tasks' opens that had no close at the settling below */
    uint32_t unclosed_at;
    uint8_t marks;       /* enum mark */
    uint8_t marks_below; /* the same, for all below it */
    uint8_t carried;     /* those of each that have been passed on along moves */
    uint8_t carried_below;
    bool is_unsettled;
};

struct move {
    uint32_t to;      /* the number of a path */
    uint32_t earlier; /* the move from the same path before this one, or 0 */
};

/* How often one path was moved to another. */
struct pair {
    uint32_t from;
    uint32_t to;
    int32_t seen;
    int32_t made; /* by tasks */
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

/* The marks that a path inherits. */
static unsigned marks_above(const struct authors *authors, const char *path)
{
    unsigned marks = 0;
    for (const char *end = path; *end; end = strchrnul(end + 1, '/')) {
        const struct tally *tally = find_start(authors, path, (size_t)(end - path));
        marks |= tally ? tally->marks_below : 0;
    }
    return marks;
}

static unsigned marks_of(const struct authors *authors, const char *path)
{
    const struct tally *tally = find_start(authors, path, strlen(path));
    return marks_above(authors, path) | (tally ? tally->marks : 0);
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
        {TASK_MOVED_FROM, TOUCHED, TOUCHED, {[REMOVALS] = -1}},
        {TASK_MOVED_TO, TOUCHED, TOUCHED, {[ARRIVALS] = -1}},
        {SEEN_CLOSED, 0, 0, {[WRITES] = 1}},
        {SEEN_CREATED, 0, 0, {[CREATIONS] = 1}},
        {SEEN_REMOVED, 0, 0, {[REMOVALS] = 1}},
        {SEEN_MOVED_TO, 0, 0, {[ARRIVALS] = 1}},
        {STILL_OPEN, 0, 0, {[WRITES] = -1}},
        {LOST_SIGHT, 0, UNSEEN, {0}},
    };
    struct tally *tally = tally_at(authors, number);
    /* Any other descriptor is someone else's, or a copy, and must not cancel their close. */
    if (kind == STILL_OPEN && (tally->unclosed_at != authors->settlings || tally->unclosed-- <= 0))
        return;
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

static void add_move(struct authors *authors, enum route route, uint32_t from, uint32_t to)
{
    uint32_t *last = &tally_at(authors, from)->last_move[route];
    *VECTOR_PUSH(&authors->moves) = (struct move){to, *last};
    *last = (uint32_t)authors->moves.count;
}

static struct pair *add_pair(struct authors *authors, uint32_t from, uint32_t to)
{
    uint32_t ends[] = {from, to};
    uint32_t number = hash_table_add(&authors->pairs, ends, sizeof(ends));
    if (number > authors->pair_counts.count)
        *VECTOR_PUSH(&authors->pair_counts) = (struct pair){.from = from, .to = to};
    return &authors->pair_counts.items[number - 1];
}

/* Where a path or a directory above it has been moved. */
static void list_destinations(const struct authors *authors, enum route route, const char *path,
                              size_t most_of_each, string_list *out)
{
    for (size_t length = strlen(path); authors->moves.count && length; length--) {
        const struct tally *tally = find_start(authors, path, length);
        uint32_t number = tally ? tally->last_move[route] : 0;
        for (size_t taken = 0; number && taken < most_of_each; taken++) {
            const struct move *move = &authors->moves.items[number - 1];
            *VECTOR_PUSH(out) =
                xasprintf("%s%s", hash_table_key(&authors->paths, move->to), path + length);
            number = move->earlier;
        }
    }
}

static void expect_still_open(struct authors *authors, uint32_t number, int32_t count)
{
    struct tally *tally = tally_at(authors, number);
    tally->unclosed = count + (tally->unclosed_at == authors->settlings ? tally->unclosed : 0);
    tally->unclosed_at = authors->settlings;
}

/* A file that is renamed while it is open is closed under its new name. */
static void follow_open_file(struct authors *authors, uint32_t number)
{
    struct tally *opened = tally_at(authors, number);
    AUTO(string_list_free) string_list names = {0};
    list_destinations(authors, TASKS_MOVES, hash_table_key(&authors->paths, number), 1, &names);
    for (size_t i = 0; i < names.count && i < MAX_HOPS && opened->excess[WRITES] < 0; i++) {
        const char *name = names.items[i];
        uint32_t closed = hash_table_find(&authors->paths, name, strlen(name));
        if (closed && tally_at(authors, closed)->excess[WRITES] > 0) {
            tally_at(authors, closed)->excess[WRITES]--;
            opened->excess[WRITES]++;
        }
        list_destinations(authors, TASKS_MOVES, name, 1, &names);
    }
    int32_t unclosed = -opened->excess[WRITES];
    expect_still_open(authors, number, unclosed);
    for (size_t i = 0; unclosed && i < names.count && i < MAX_HOPS; i++)
        expect_still_open(authors, add_path(authors, names.items[i]), unclosed);
}

/* A move that was seen and that no task made is someone else's. */
static void settle_moves(struct authors *authors)
{
    VECTOR_FOR_EACH (pair, &authors->pair_counts) {
        int32_t extra = pair->seen - pair->made;
        if (extra <= 0)
            continue;
        struct tally *from = tally_at(authors, pair->from);
        struct tally *to = tally_at(authors, pair->to);
        /* An exchange moves both ways, and the engines report only one. */
        uint32_t ends[] = {pair->to, pair->from};
        uint32_t back = hash_table_find(&authors->pairs, ends, sizeof(ends));
        if (back && authors->pair_counts.items[back - 1].made >= extra) {
            from->excess[REMOVALS] -= extra;
            to->excess[ARRIVALS] -= extra;
            add_move(authors, TASKS_MOVES, pair->from, pair->to);
            continue;
        }
        from->marks |= BY_OTHER;
        from->marks_below |= BY_OTHER;
        to->marks |= BY_OTHER;
        to->marks_below |= BY_OTHER;
        add_move(authors, OTHERS_MOVES, pair->from, pair->to);
        add_move(authors, OTHERS_MOVES_BACK, pair->to, pair->from);
    }
    hash_table_clear(&authors->pairs);
    authors->pair_counts.count = 0;
}

/* A task's call may have failed or gone unseen, and must not stand for someone's later change. */
static void settle(struct authors *authors)
{
    authors->settlings++;
    settle_moves(authors);
    VECTOR_FOR_EACH (number, &authors->unsettled)
        if (tally_at(authors, *number)->excess[WRITES] < 0)
            follow_open_file(authors, *number);
    VECTOR_FOR_EACH (number, &authors->unsettled) {
        struct tally *tally = tally_at(authors, *number);
        /* A directory can be filled before it is watched. */
        if (tally->excess[ARRIVALS] > 0 || tally->excess[CREATIONS] > 0)
            tally->marks_below |= BY_OTHER;
        for (size_t which = 0; which < COUNTED_KINDS; which++)
            tally->marks |= tally->excess[which] > 0 ? BY_OTHER : 0;
        memset(tally->excess, 0, sizeof(tally->excess));
        tally->is_unsettled = false;
    }
    authors->unsettled.count = 0;
}

/* Gives how many names it marked. */
static size_t carry_from(struct authors *authors, uint32_t number, enum route route,
                         unsigned sources, uint8_t mark)
{
    struct tally *tally = tally_at(authors, number);
    const char *path = hash_table_key(&authors->paths, number);
    unsigned inherited = tally->last_move[route] ? marks_above(authors, path) : 0;
    uint8_t own = (tally->marks | inherited) & sources ? mark : 0;
    uint8_t below = (tally->marks_below | inherited) & sources ? mark : 0;
    if (!(own & ~tally->carried) && !(below & ~tally->carried_below))
        return 0;
    tally->carried |= own;
    tally->carried_below |= below;
    AUTO(string_list_free) string_list names = {0};
    list_destinations(authors, route, path, MAX_FOLLOWED, &names);
    VECTOR_FOR_EACH (name, &names) {
        struct tally *destination = tally_at(authors, add_path(authors, *name));
        destination->marks |= own;
        destination->marks_below |= below;
    }
    return names.count;
}

/* Sets `mark` wherever the route takes a file that has it, or that has `source`. */
static void carry(struct authors *authors, enum route route, unsigned source, uint8_t mark)
{
    bool has_grown = false;
    VECTOR_FOR_EACH (tally, &authors->tallies)
        has_grown |= tally->last_move[route] != 0;
    size_t followed = 0;
    for (int hop = 0; has_grown && hop < MAX_HOPS; hop++) {
        size_t earlier = followed;
        size_t end = authors->tallies.count;
        for (uint32_t number = 1; number <= end && followed < MAX_FOLLOWED; number++)
            followed += carry_from(authors, number, route, source | mark, mark);
        has_grown = followed > earlier;
    }
    if (followed >= MAX_FOLLOWED)
        count_record(authors, add_path(authors, ""), LOST_SIGHT);
}

static void mark_directories_above(struct authors *authors, uint32_t number)
{
    AUTO_FREE char *path = xstrdup(hash_table_key(&authors->paths, number));
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        struct tally *tally = tally_at(authors, add_path(authors, path));
        if (tally->marks & WORKED_IN)
            return;
        tally->marks |= WORKED_IN;
    }
}

/* Work stays its author's when the other side moves it. */
static void spread_marks(struct authors *authors)
{
    carry(authors, TASKS_MOVES, 0, BY_OTHER);
    carry(authors, TASKS_MOVES, 0, UNSEEN);
    /* Each way apart, or two files that an editor saves through one name would share marks. */
    carry(authors, OTHERS_MOVES, TOUCHED, TOUCHED_EARLIER);
    carry(authors, OTHERS_MOVES_BACK, TOUCHED, TOUCHED_LATER);
    for (uint32_t number = 1; number <= authors->tallies.count; number++)
        if (tally_at(authors, number)->marks & (TOUCHED | TOUCHED_ELSEWHERE))
            mark_directories_above(authors, number);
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
    uint32_t previous = 0;
    enum journal_kind previous_kind = SETTLED;
    for (ssize_t length; (length = getdelim(&record, &room, '\0', stream)) > 0;) {
        out->is_incomplete |= length < 2 || record[length - 1] || *record == LOST_TASK_EVENTS;
        if (length < 2 || record[length - 1])
            break;
        enum journal_kind kind = (unsigned char)*record;
        uint32_t number = add_path(out, record + 1);
        count_record(out, number, kind);
        if (kind == SETTLED)
            settle(out);
        if (kind == TASK_MOVED_TO && previous_kind == TASK_MOVED_FROM) {
            add_move(out, TASKS_MOVES, previous, number);
            add_pair(out, previous, number)->made++;
        }
        if (kind == SEEN_MOVED_TO && previous_kind == SEEN_CAME_FROM)
            add_pair(out, previous, number)->seen++;
        previous = number;
        previous_kind = kind;
    }
    out->is_incomplete |= ferror(stream) != 0;
    settle(out);
    spread_marks(out);
}

void authors_free(struct authors *authors)
{
    hash_table_free(&authors->paths);
    free(authors->tallies.items);
    free(authors->moves.items);
    hash_table_free(&authors->pairs);
    free(authors->pair_counts.items);
    free(authors->unsettled.items);
    *authors = (struct authors){0};
}

bool authors_suspect(void *context, const char *path)
{
    const struct authors *authors = context;
    return authors->is_incomplete ||
           (authors->tallies.count > 1 && marks_of(authors, path) & (TOUCHED | TOUCHED_ELSEWHERE));
}

bool authors_worked_in(const struct authors *authors, const char *path)
{
    const struct tally *tally = find_start(authors, path, strlen(path));
    return tally && tally->marks & WORKED_IN;
}

static enum author author_of(const struct authors *authors, unsigned marks)
{
    if (marks & TOUCHED_ELSEWHERE)
        marks |= TOUCHED | BY_OTHER;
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
        unsigned marks = marks_of(authors, change->path);
        /* Such a directory stands for all that is in it. */
        if (marks & WORKED_IN &&
            (entry_is_unlisted(&change->before) || entry_is_unlisted(&change->after)))
            marks |= TOUCHED;
        change->by = author_of(authors, marks);
        if (change->by == BY_TASK && change->before.inode)
            (void)hash_table_add(&inodes, &change->before.inode, sizeof(uint64_t));
    }
    /* A write through one hard link changes the others, and nothing reports those. */
    VECTOR_FOR_EACH (change, changes)
        if (change->by == BY_OUTSIDE && change->before.inode == change->after.inode &&
            hash_table_find(&inodes, &change->before.inode, sizeof(uint64_t)))
            change->by = author_of(authors, marks_of(authors, change->path) | TOUCHED);
}
