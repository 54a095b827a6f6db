#include "learn/observations.h"

#include <string.h>

#include "base/text.h"
#include "log/describe.h"
#include "log/probe.h"
#include "log/reader.h"

enum {
    MAX_NOTE_NAME_BYTES = 160
};

struct observations *observations_new(void)
{
    struct observations *observations = xcalloc(1, sizeof(*observations));
    const char *home = getenv("HOME");
    char *real = home ? realpath(home, NULL) : NULL;
    if (real && real[1])
        observations->places.own_home = TAKE_PTR(real);
    free(real);
    return observations;
}

void observations_free(struct observations *observations)
{
    struct text_set *sets[] = {
        &observations->log_paths,
        &observations->profiles,
        &observations->start_up_files,
        &observations->denies,
        &observations->protections,
        &observations->destinations,
        &observations->risky_destinations,
        &observations->resolvers,
        &observations->looked_up,
        &observations->requests,
        &observations->bodies,
        &observations->git,
        &observations->inspected,
        &observations->ports,
        &observations->no_remedy,
        &observations->left_out,
    };
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        text_set_free(sets[i]);
    for (size_t access = 0; access < ACCESS_COUNT; access++) {
        path_set_free(&observations->grants[access]);
        text_set_free(&observations->credentials[access]);
    }
    places_free(&observations->places);
    free(observations);
}

void observations_leave_out(struct observations *observations, const struct decision *decision,
                            const char *reason)
{
    AUTO_BUFFER struct buffer note = {0};
    describe_action(&note, decision, MAX_NOTE_NAME_BYTES);
    if (reason)
        buffer_printf(&note, ": %.*s", MAX_NOTE_NAME_BYTES, reason);
    text_set_add(reason ? &observations->left_out : &observations->no_remedy, note.data);
}

/* Whether the way to allow a denial is a grant, and not the lifting of some rule. */
static bool takes_a_grant(struct observations *observations, const struct record *record)
{
    static const char unprotect[] = "--unprotect ";
    const struct decision *denial = &record->decision;
    const char *remedy = denial->remedy;
    if (record->has_no_remedy) {
        observations_leave_out(observations, denial, NULL);
        return false;
    }
    if (remedy && text_starts_with(remedy, unprotect)) {
        text_set_add(&observations->protections, remedy + strlen(unprotect));
        return false;
    }
    /* A request is refused by the rule for its host, which a longer list of requests replaces. */
    if (denial->op == OP_HTTP ||
        (remedy ? text_starts_with(remedy, "--") : !strcmp(denial->rule, "default")))
        return true;
    AUTO_FREE char *reason =
        remedy ? xstrdup(remedy) : xasprintf("denied by the rule %s", denial->rule);
    observations_leave_out(observations, denial, reason);
    return false;
}

static void add_decision(struct observations *observations, const struct record *record)
{
    const struct decision *decision = &record->decision;
    if (decision->verdict == VERDICT_ALLOW) {
        /*
         * The new policy replaces the old one, so it must keep what the old one's own rules
         * allowed.
         */
        if (!strcmp(decision->rule, "default"))
            return;
    } else if (decision->is_probe || is_harmless_probe(decision->op, decision->target)) {
        return;
    } else {
        observations->was_enforced |= decision->verdict == VERDICT_DENY;
        if (!takes_a_grant(observations, record))
            return;
    }
    if (op_is_on_file(decision->op))
        observations_add_file(observations, decision,
                              places_workspace(&observations->places, record->sandbox));
    else
        observations_add_network(observations, decision);
}

static void add_record(void *context, struct record *record)
{
    struct observations *observations = context;
    if (observations->only_sandbox && strcmp(observations->only_sandbox, record->sandbox) != 0)
        return;
    if (record->kind == RECORD_DECISION)
        add_decision(observations, record);
    if (record->kind == RECORD_LOST)
        observations->lost += record->count;
    if (record->kind != RECORD_START)
        return;
    const json_t *command = json_object_get(record->json, "command");
    observations->has_host_scope |= json_is_array(command) && !json_array_size(command);
    places_add_sandbox(&observations->places, record->sandbox, record_text(record, "workspace"),
                       record_text(record, "home"));
}

int observations_read_log(struct observations *observations, const char *path, struct error *error)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (real)
        text_set_add(&observations->log_paths, real);
    return reader_read_path(path, &(struct record_handler){add_record, observations}, error);
}
