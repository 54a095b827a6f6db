#include "learn/observations.h"

#include <string.h>

#include "base/text.h"
#include "log/describe.h"
#include "log/probe.h"
#include "log/reader.h"

enum {
    MAX_NOTE_NAME_BYTES = 160
};

struct lesson *lesson_new(void)
{
    struct lesson *lesson = xcalloc(1, sizeof(*lesson));
    const char *home = getenv("HOME");
    char *real = home ? realpath(home, NULL) : NULL;
    if (real && real[1])
        lesson->places.own_home = TAKE_PTR(real);
    free(real);
    return lesson;
}

void lesson_free(struct lesson *lesson)
{
    struct text_set *sets[] = {
        &lesson->log_paths,
        &lesson->profiles,
        &lesson->start_up_files,
        &lesson->denies,
        &lesson->protections,
        &lesson->destinations,
        &lesson->risky_destinations,
        &lesson->resolvers,
        &lesson->looked_up,
        &lesson->requests,
        &lesson->ports,
        &lesson->hopeless,
        &lesson->left_out,
    };
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        text_set_free(sets[i]);
    for (size_t access = 0; access < ACCESS_COUNT; access++) {
        path_set_free(&lesson->grants[access]);
        text_set_free(&lesson->credentials[access]);
    }
    places_free(&lesson->places);
    free(lesson);
}

void lesson_leave_out(struct lesson *lesson, const struct decision *decision, const char *reason)
{
    AUTO_BUFFER struct buffer note = {0};
    describe_action(&note, decision, MAX_NOTE_NAME_BYTES);
    if (reason)
        buffer_printf(&note, ": %.*s", MAX_NOTE_NAME_BYTES, reason);
    text_set_add(reason ? &lesson->left_out : &lesson->hopeless, note.data);
}

/* Whether the way to allow a denial is a grant, and not the lifting of some rule. */
static bool takes_a_grant(struct lesson *lesson, const struct record *record)
{
    static const char unprotect[] = "--unprotect ";
    const struct decision *denial = &record->decision;
    const char *remedy = denial->remedy;
    if (record->has_no_remedy) {
        lesson_leave_out(lesson, denial, NULL);
        return false;
    }
    if (remedy && text_starts_with(remedy, unprotect)) {
        text_set_add(&lesson->protections, remedy + strlen(unprotect));
        return false;
    }
    /* A request is refused by the rule for its host, which a longer list of requests replaces. */
    if (denial->op == OP_HTTP ||
        (remedy ? text_starts_with(remedy, "--") : !strcmp(denial->rule, "default")))
        return true;
    AUTO_FREE char *reason =
        remedy ? xstrdup(remedy) : xasprintf("denied by the rule %s", denial->rule);
    lesson_leave_out(lesson, denial, reason);
    return false;
}

static void add_decision(struct lesson *lesson, const struct record *record)
{
    const struct decision *decision = &record->decision;
    if (decision->verdict == VERDICT_ALLOW) {
        /* The new policy replaces the old, so it takes over what that allowed beyond the base. */
        if (!strcmp(decision->rule, "default"))
            return;
    } else if (decision->is_probe || is_harmless_probe(decision->op, decision->target)) {
        return;
    } else {
        lesson->was_enforced |= decision->verdict == VERDICT_DENY;
        if (!takes_a_grant(lesson, record))
            return;
    }
    if (op_is_on_file(decision->op))
        lesson_add_file(lesson, decision, places_workspace(&lesson->places, record->sandbox));
    else
        lesson_add_network(lesson, decision);
}

static void add_record(void *context, struct record *record)
{
    struct lesson *lesson = context;
    if (lesson->only_sandbox &&
        strcmp(lesson->only_sandbox, record->sandbox ? record->sandbox : "") != 0)
        return;
    if (record->kind == RECORD_DECISION)
        add_decision(lesson, record);
    if (record->kind == RECORD_LOST)
        lesson->lost += record->count;
    if (record->kind != RECORD_START)
        return;
    const char *engine = record_text(record, "engine");
    lesson->lacks_files |= engine && !strcmp(engine, "landlock");
    const json_t *command = json_object_get(record->json, "command");
    lesson->has_host_scope |= json_is_array(command) && !json_array_size(command);
    places_add_sandbox(&lesson->places, record->sandbox, record_text(record, "workspace"),
                       record_text(record, "home"));
}

int lesson_read_log(struct lesson *lesson, const char *path, struct error *error)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (real)
        text_set_add(&lesson->log_paths, real);
    return reader_read_path(path, &(struct record_handler){add_record, lesson}, error);
}
