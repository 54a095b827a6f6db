#include "gateway/ask.h"

#include <string.h>

#include "gateway/channel.h"
#include "gateway/sniff.h"
#include "policy/net_verdict.h"
#include "policy/unlisted.h"

enum {
    /* The launcher ends a question in time, and logs that, unless it is stopped. */
    LIMIT_MS = GATEWAY_ASK_MS + 10 * 1000,
};

/* The names that /etc/hosts gives the connection's address. */
struct host_names {
    size_t count;
    const char *first_asked; /* NULL if none would be asked about */
    bool has_listed;         /* a rule allows or denies one on this port */
    bool has_wanted;
};

static bool is_asked(const struct connection *connection, const char *name)
{
    return unlisted_is_asked(&connection->gateway->rules.policy, name, connection->port);
}

static struct host_names survey(const struct connection *connection, const char *wanted)
{
    const struct rules *rules = &connection->gateway->rules;
    struct host_names names = {0};
    VECTOR_FOR_EACH (host, &rules->hosts) {
        if (host->index != connection->index)
            continue;
        names.count++;
        if (!names.first_asked && is_asked(connection, host->name))
            names.first_asked = host->name;
        if (net_check_name(&rules->policy, host->name, connection->port).origin)
            names.has_listed = true;
        names.has_wanted |= !strcmp(host->name, wanted);
    }
    return names;
}

/* The launcher has logged a denial itself. */
static enum step obey_answer(struct connection *connection)
{
    return connection->is_answered ? connection_enter(connection, sniff_start, LIMIT_NONE)
                                   : STEP_ABORT;
}

static void on_answer(void *context, bool is_allowed)
{
    struct connection *connection = context;
    connection->is_answered = is_allowed;
    connection_resume(connection);
}

/* The name may be NULL. */
static enum step ask_if_unlisted(struct connection *connection, const char *name)
{
    if (!name || !is_asked(connection, name))
        return connection_enter(connection, sniff_start, LIMIT_NONE);
    if (connection->gateway->is_lingering)
        return STEP_ABORT;
    memcpy(connection->answered_name, name, strlen(name) + 1);
    memcpy(connection->name, connection->answered_name, sizeof(connection->name));
    connection_hold(connection, LIMIT_MS, on_answer);
    channel_ask(&(struct gateway_question){connection->hold.number, connection->name,
                                           connection->port, connection->place});
    return connection_enter(connection, obey_answer, LIMIT_NONE);
}

static enum step await_name(struct connection *connection)
{
    char name[HOST_NAME_SIZE] = "";
    enum progress progress = sniff_read_name(connection, name);
    if (progress == PROGRESS_WAITING)
        return STEP_WAIT;
    struct host_names names = survey(connection, progress == PROGRESS_DONE ? name : "");
    /* So that a refusal names it. */
    if (names.has_wanted && !*connection->name)
        memcpy(connection->name, name, sizeof(name));
    if (names.has_wanted)
        return ask_if_unlisted(connection, name);
    return ask_if_unlisted(connection, names.has_listed ? NULL : names.first_asked);
}

enum step ask_start(struct connection *connection)
{
    if (!connection->gateway->rules.policy.ask.text || sniff_address_is_allowed(connection))
        return sniff_start(connection);
    if (!connection->is_from_hosts)
        return ask_if_unlisted(connection, connection->name);
    struct host_names names = survey(connection, "");
    if (names.first_asked && names.count > 1)
        return connection_enter(connection, await_name, LIMIT_NAMING);
    return ask_if_unlisted(connection, names.first_asked);
}
