#include "sandbox/trial.h"

#include "sandbox/gateway/routes.h"

static int plan_routes(const struct trial_options *options, route_list *routes, struct error *error)
{
    if (options->audit || !gateway_is_needed(options->policy, false))
        return 0;
    AUTO(host_list_free) host_list hosts = {0};
    AUTO(host_list_free) host_list needed = {0};
    AUTO(route_numbering_free) struct route_numbering numbering = {0};
    hosts_read(&hosts);
    return gateway_plan_routes(&numbering, options->policy, &hosts, NULL, routes, &needed, error);
}

int trial_route(const struct trial_options *options, struct error *error)
{
    route_list routes = {0};
    int result = plan_routes(options, &routes, error);
    free(routes.items);
    return result;
}

int trial_compile(const struct trial_options *options, struct plan_size *out, struct error *error)
{
    route_list routes = {0};
    int result = plan_routes(options, &routes, error);
    if (result == 0)
        result = plan_measure(&(struct plan_options){.policy = options->policy,
                                                     .audit = options->audit,
                                                     .routing = {routes.items, routes.count}},
                              out, error);
    free(routes.items);
    return result;
}
