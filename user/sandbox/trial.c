#include "sandbox/trial.h"

#include "sandbox/gateway/routes.h"

static int plan_routes(const struct policy *policy, route_list *routes, struct error *error)
{
    AUTO(host_list_free) host_list hosts = {0};
    AUTO(host_list_free) host_list needed = {0};
    AUTO(route_numbering_free) struct route_numbering numbering = {0};
    hosts_read(&hosts);
    return gateway_plan_routes(&numbering, policy, &hosts, NULL, routes, &needed, error);
}

int trial_compile(const struct trial_options *options, struct plan_size *out, struct error *error)
{
    route_list routes = {0};
    bool has_routes = !options->audit && gateway_is_needed(options->policy, false);
    int result = has_routes ? plan_routes(options->policy, &routes, error) : 0;
    if (result == 0)
        result = plan_measure(&(struct plan_options){.policy = options->policy,
                                                     .audit = options->audit,
                                                     .network_only = options->network_only,
                                                     .routing = {routes.items, routes.count}},
                              out, error);
    free(routes.items);
    return result;
}
