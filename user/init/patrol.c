#include "init/patrol.h"

#include "base/clock.h"

enum {
    /* For changes that no watch reports, such as another machine's. */
    ROUTINE_MS = 1000,
    UNWATCHED_MS = 10,
    FIRST_ROUND_MS = 4,
};

void patrol_start(struct patrol *patrol)
{
    const struct init *sandbox = patrol->guards.sandbox;
    patrol->files = regrant_find_files(sandbox);
    VECTOR_FOR_EACH (guard, &sandbox->layout.guards)
        watch_add_way_to(&patrol->watches, guard->path, guard->kind == GUARD_ENTRIES);
    VECTOR_FOR_EACH (file, &patrol->files)
        watch_add_way_to(&patrol->watches, file->path, false);
    /* The first round starts the watches. The shortest commands are over by then. */
    patrol->next_ms = clock_now_ms() + FIRST_ROUND_MS;
}

void patrol_hasten(struct patrol *patrol)
{
    patrol->next_ms = patrol->rested_ms;
}

int patrol_wait_ms(const struct patrol *patrol)
{
    return clock_until(patrol->next_ms);
}

int patrol_make_round(struct patrol *patrol, struct error *error)
{
    uint64_t start = clock_now_ms();
    if (start < patrol->next_ms)
        return 0;
    bool is_watched = watch_refresh(&patrol->watches);
    int result = guards_restore(&patrol->guards, start, error);
    regrant_files(patrol->guards.sandbox, &patrol->files);
    /* So that a busy directory cannot keep a processor busy with rounds. */
    uint64_t end = clock_now_ms();
    patrol->rested_ms = end + 1 + (end - start < UNWATCHED_MS ? end - start : UNWATCHED_MS);
    patrol->next_ms = end + (is_watched ? ROUTINE_MS : UNWATCHED_MS);
    return result;
}
