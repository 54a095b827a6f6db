#include <string.h>

#include "base/text.h"
#include "policy/destination.h"
#include "policy/explain.h"
#include "policy/net_verdict.h"
#include "policy/unlisted.h"

static char *reason_for(const struct net_verdict *verdict)
{
    if (verdict->name_rule && verdict->name_rule->requests.count)
        return xstrdup("inspected, so only the listed requests pass");
    if (verdict->allowed)
        return xstrdup("network.allow");
    return xstrdup(verdict->origin ? "network.deny" : "no rule allows it");
}

/* `grant` is the value of --net that would allow the target. */
static void explain_verdict(struct net_verdict verdict, const char *target, const char *grant,
                            struct explanation *out)
{
    *out = (struct explanation){
        .allowed = verdict.allowed,
        .target = xstrdup(target),
        .rule = verdict.origin ? verdict.origin->text : "default",
        .reason = reason_for(&verdict),
    };
    if (verdict.allowed)
        return;
    out->remedy = verdict.origin ? origin_remedy(verdict.origin) : text_of_flag("--net", grant);
}

static void explain_name(const struct policy *policy, const struct destination *to,
                         struct explanation *out)
{
    uint16_t port = to->first_port ? to->first_port : PORT_HTTPS;
    AUTO_FREE char *target = xasprintf("%s:%u", to->name, port);
    AUTO_FREE char *grant =
        xasprintf("%s%s", to->plain_http ? "http://" : "", port == PORT_HTTPS ? to->name : target);
    explain_verdict(net_check_name(policy, to->name, port), target, grant, out);
    if (!unlisted_is_asked(policy, to->name, port))
        return;
    out->is_asked = true;
    out->rule = policy->ask.text;
    free(out->reason);
    out->reason = xstrdup("no rule mentions it, so it waits for an answer");
}

static void explain_address(const struct policy *policy, const struct destination *to,
                            struct explanation *out)
{
    enum net_protocol protocol = to->protocols == NET_UDP ? NET_UDP : NET_TCP;
    uint16_t port = to->first_port ? to->first_port : PORT_HTTPS;
    AUTO_FREE char *target = net_format_address(&to->prefix, port);
    AUTO_FREE char *local = xasprintf("localhost:%u", port);
    AUTO_FREE char *grant = xasprintf("%s%s", protocol == NET_UDP ? "udp://" : "",
                                      to->kind == DESTINATION_LOCALHOST ? local : target);
    explain_verdict(net_check_address(policy, protocol, &to->prefix, port), target, grant, out);
}

/* A pasted URL may have a path, which makes no difference to connecting. */
static char *without_url_path(const char *text)
{
    if (strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0)
        return xstrdup(text);
    const char *host = strchr(text, '/') + 2;
    return xstrndup(text, (size_t)(host - text) + strcspn(host, "/?#"));
}

int explain_connection(const struct policy *policy, const char *destination,
                       struct explanation *out, struct error *error)
{
    AUTO_FREE char *text = without_url_path(destination);
    struct destination to;
    int result = destination_parse(text, &to, error);
    if (result)
        return result;
    if (to.kind == DESTINATION_UNIX)
        return explain_file(policy, FILE_OP_CONNECT, to.socket, out, error);
    if (to.kind == DESTINATION_ABSTRACT) {
        explain_verdict(net_check_abstract(policy, to.socket), text, text, out);
        return 0;
    }
    if (to.wildcard || to.prefix_length != 128 || to.first_port != to.last_port)
        return error_set(error, EINVAL, "%s is many destinations; ask about one host and port",
                         text);
    (to.kind == DESTINATION_NAME ? explain_name : explain_address)(policy, &to, out);
    return 0;
}
