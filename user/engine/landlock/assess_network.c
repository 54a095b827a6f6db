#include "engine/landlock/assess_network.h"

#include <string.h>

bool landlock_sees_arrivals(const struct policy *policy, bool audit)
{
    return audit || policy->listens.count;
}

/* One line of a policy can give several rules in a row. */
static void add_once(string_list *list, const struct origin *origin, const char *why)
{
    AUTO_FREE char *text = xasprintf("%s: %s", origin->text, why);
    if (!list->count || strcmp(list->items[list->count - 1], text) != 0)
        string_list_add(list, text);
}

static void add_every_grant(const struct policy *policy, string_list *unenforceable)
{
    static const char closed[] = "without the broker the network is closed";
    VECTOR_FOR_EACH (rule, &policy->addresses)
        if (!rule->deny && !rule->origin.is_base)
            add_once(unenforceable, &rule->origin, closed);
    VECTOR_FOR_EACH (rule, &policy->names)
        if (!rule->deny)
            add_once(unenforceable, &rule->origin, closed);
    if (policy->ask.text)
        add_once(unenforceable, &policy->ask, closed);
    VECTOR_FOR_EACH (rule, &policy->abstract_sockets)
        if (!rule->deny)
            add_once(unenforceable, &rule->origin, closed);
    VECTOR_FOR_EACH (rule, &policy->listens)
        add_once(unenforceable, &rule->origin, closed);
    VECTOR_FOR_EACH (rule, &policy->files)
        if (rule->effects & FILE_CONNECT)
            add_once(unenforceable, &rule->origin, closed);
}

static const char *why_not_held(const struct policy *policy, const struct address_rule *rule,
                                const struct landlock_mode *mode)
{
    if (!rule->deny)
        return (rule->protocols & NET_UDP) && !mode->can_copy_fds
                   ? "UDP other than DNS needs pidfd_getfd(2), which this container's seccomp "
                     "profile refuses"
                   : NULL;
    if (!policy->listens.count)
        return NULL;
    if (!mode->can_copy_fds)
        return "network.deny cannot be applied to those who connect to a `listen` port without "
               "pidfd_getfd(2)";
    return mode->sees_arrivals ? NULL
                               : "network.deny can be applied to those who connect to a `listen` "
                                 "port only in a sandbox that had one at its start";
}

void landlock_assess_network(const struct policy *policy, const struct landlock_mode *mode,
                             string_list *unenforceable)
{
    if (mode->audit)
        return;
    if (!mode->has_broker) {
        add_every_grant(policy, unenforceable);
        return;
    }
    VECTOR_FOR_EACH (rule, &policy->addresses) {
        const char *why = why_not_held(policy, rule, mode);
        if (why)
            add_once(unenforceable, &rule->origin, why);
    }
}

int landlock_check_update(const struct policy *first, const struct policy *update,
                          const struct landlock_mode *mode, struct error *error)
{
    AUTO(string_list_free) string_list accepted = {0};
    AUTO(string_list_free) string_list found = {0};
    landlock_assess_network(first, mode, &accepted);
    landlock_assess_network(update, mode, &found);
    VECTOR_FOR_EACH (text, &found)
        if (!string_list_has(&accepted, *text))
            return error_set(error, EOPNOTSUPP, "%s", *text);
    return 0;
}
