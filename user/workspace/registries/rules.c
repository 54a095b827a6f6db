#include "workspace/registries/rules.h"

#include <string.h>

#include "base/text.h"
#include "policy/destination.h"
#include "policy/read/net_rules.h"
#include "policy/read/profile.h"
#include "policy/read/request_rule.h"
#include "workspace/registries/defaults.h"
#include "workspace/registries/logins.h"
#include "workspace/settings/carry.h"

/* The lists hold globs between spaces, as in settings/table.c. */
static const struct ecosystem {
    const char *profile;
    const char *tools;
    const char *variables;
    const char *replacing; /* the settings with which the tool's default is not used */
    registry_login_finder *find_logins;
    bool has_files_beside; /* they lie beside the index, as /packages does beside /simple */
} ecosystems[] = {
    {"node", "npm yarn bun", "npm* pnpm* yarn* corepack* bun*", "registry npmconfigregistry",
     registry_logins_of_npm, false},
    {"python", "pip uv", "pip* uv*",
     "indexurl *.indexurl index.default pipindexurl uvindexurl uvdefaultindex",
     registry_logins_of_netrc, true},
    {"rust", "cargo", "cargo*", "source.cratesio.replacewith", registry_logins_of_cargo, true},
    /* Go is always asked, for its checksum database. */
    {"go", "go", "goproxy", "", registry_logins_of_netrc, false},
    {"java", "maven", "mvnw*", "settings.mirrors.mirror.url", registry_logins_of_maven, false},
};

static void add_url(struct policy_builder *builder, const struct ecosystem *ecosystem,
                    const struct raw_setting *setting, const char *url, registry_sites *sites)
{
    AUTO(registry_site_free) struct registry_site site = {0};
    if (!registry_site_parse(url, &site))
        return;
    char *last = strrchr(site.path, '/');
    if (ecosystem->has_files_beside && last &&
        carry_name_is_among("simple +simple index", last + 1))
        *last = '\0';
    registry_sites_add_login(sites, &site, site.path, TAKE_PTR(site.secret), site.format);
    ecosystem->find_logins(builder, setting, &site, sites);
    *VECTOR_PUSH(sites) = (struct registry_site){
        .host = xstrdup(site.host), .path = xstrdup(""), .is_http = site.is_http};
}

static void add_setting(struct policy_builder *builder, const struct ecosystem *ecosystem,
                        const struct raw_setting *setting, registry_sites *sites)
{
    bool is_list = carry_kind_of(setting->tool, setting->name) == CARRY_REGISTRY_LIST;
    AUTO_FREE char *words = xstrdup(setting->value);
    for (char *rest = words; rest;) {
        /* Cargo writes sparse+ before an address, and uv NAME=. */
        const char *word = strsep(&rest, is_list ? ",|" : " \t\n");
        const char *secure = strstr(word, "https://");
        const char *url = secure ? secure : strstr(word, "http://");
        /* Cargo's other indexes are git repositories, whose host must not get the token. */
        if (url && (strcmp(ecosystem->profile, "rust") != 0 || text_starts_with(word, "sparse+")))
            add_url(builder, ecosystem, setting, url, sites);
    }
}

static bool belongs_to(const struct ecosystem *ecosystem, const struct raw_setting *setting)
{
    return strcmp(setting->tool, "environment")
               ? carry_name_is_among(ecosystem->tools, setting->tool)
               : carry_name_is_among(ecosystem->variables, setting->name);
}

static void gather(struct policy_builder *builder, const struct ecosystem *ecosystem,
                   registry_sites *sites)
{
    bool asks_tool = true;
    VECTOR_FOR_EACH (setting, &builder->raw_settings) {
        bool is_file = !strcmp(setting->name, "*");
        if (!belongs_to(ecosystem, setting))
            continue;
        bool is_switch = carry_kind_of(setting->tool, setting->name) == CARRY_PLAIN;
        if (setting->is_registry || (is_switch && strcmp(setting->value, "false") != 0))
            asks_tool &= !carry_name_is_among(ecosystem->replacing, setting->name);
        if (!is_file && !setting->is_registry)
            continue;
        bool is_trusted = registry_trusts_source(builder, setting->source);
        if (is_trusted && !is_file)
            add_setting(builder, ecosystem, setting, sites);
        if (!is_trusted && is_file)
            builder_warn(builder, WARN_EXEC,
                         "%s: the command could change %s, so neither that file nor the tool's "
                         "default gives a registry",
                         builder->policy.allows_registries.text, setting->source);
        asks_tool &= is_trusted;
    }
    AUTO(string_list_free) string_list urls = {0};
    if (asks_tool)
        registries_ask_tools(builder, ecosystem->profile, &urls);
    VECTOR_FOR_EACH (url, &urls)
        add_url(builder, ecosystem, NULL, *url, sites);
}

static char *add_credential(struct policy_builder *builder, const struct registry_site *site)
{
    struct credential *credential = VECTOR_PUSH(&builder->policy.credentials);
    *credential = (struct credential){
        .name = xasprintf("registry %s%s", site->host, site->path),
        .value = xstrdup(site->secret),
        .header = xstrdup("authorization"),
        .format = xstrdup(site->format),
        .origin = {.text = xstrdup(builder->policy.allows_registries.text)},
    };
    return xstrdup(credential->name);
}

/* Gives NULL, or why the site gets no rule. */
static const char *find_obstacle(const struct registry_site *site, const char *place,
                                 const char *request)
{
    struct error ignored;
    struct destination destination;
    AUTO(request_rule_free) struct request_rule trial = {0};
    if (destination_parse(place, &destination, &ignored) || destination.wildcard ||
        strchr(site->path, '*') || request_parse(request, &trial, &ignored))
        return "no rule can spell it";
    if (destination.kind != DESTINATION_NAME)
        return "only a host name can be limited to downloads; allow it with --net";
    return site->secret && site->is_http ? "its token would be sent without TLS" : NULL;
}

static int add_rule(struct policy_builder *builder, const struct registry_site *site,
                    struct error *error)
{
    struct policy *policy = &builder->policy;
    char *origin = policy->allows_registries.text;
    AUTO_FREE char *place = xasprintf("%s://%s", site->is_http ? "http" : "https", site->host);
    AUTO_FREE char *get = xasprintf("GET %s/**", site->path);
    AUTO_FREE char *head = xasprintf("HEAD %s/**", site->path);
    const char *obstacle = find_obstacle(site, place, get);
    if (obstacle) {
        builder_warn(builder, WARN_EXEC, "%s: %s%s is left out: %s", origin,
                     site->secret ? "the login for " : "", place, obstacle);
        return 0;
    }
    int result =
        net_rules_add(builder, &(struct source){origin, origin, NULL, false}, place, false, error);
    if (result)
        return result;
    struct name_rule *rule = &policy->names.items[policy->names.count - 1];
    rule->is_registry = true;
    rule->credential = site->secret ? add_credential(builder, site) : NULL;
    result = request_parse(get, VECTOR_PUSH(&rule->requests), error);
    return result ? result : request_parse(head, VECTOR_PUSH(&rule->requests), error);
}

/* The first rule that matches gives the token, so the longest path with one comes first. */
static bool ranks_above(const struct registry_site *one, const struct registry_site *other)
{
    if (!one->secret != !other->secret)
        return one->secret;
    return strlen(one->path) > strlen(other->path);
}

static void sort_stably(registry_sites *sites)
{
    for (size_t i = 1; i < sites->count; i++) {
        struct registry_site moved = sites->items[i];
        size_t at = i;
        for (; at && ranks_above(&moved, &sites->items[at - 1]); at--)
            sites->items[at] = sites->items[at - 1];
        sites->items[at] = moved;
    }
}

static bool repeats(const registry_sites *sites, const struct registry_site *site)
{
    for (const struct registry_site *other = sites->items; other < site; other++)
        if (!strcmp(other->host, site->host) && !strcmp(other->path, site->path) &&
            other->is_http == site->is_http && !(other->is_http && other->secret && !site->secret))
            return true;
    return false;
}

int registries_allow(struct policy_builder *builder, struct error *error)
{
    AUTO(registry_sites_free) registry_sites sites = {0};
    bool has_profile = false;
    for (size_t i = 0; i < ARRAY_SIZE(ecosystems); i++) {
        if (profile_is_used(builder, ecosystems[i].profile)) {
            has_profile = true;
            gather(builder, &ecosystems[i], &sites);
        }
    }
    if (!has_profile)
        builder_warn(builder, WARN_EXEC,
                     "%s: allows nothing without the profile node, python, rust, go or java",
                     builder->policy.allows_registries.text);
    /* npm's audit uploads the list of packages, and would be denied in each install. */
    if (profile_is_used(builder, "node"))
        carry_set_variable(builder, "npm_config_audit", "false");
    sort_stably(&sites);
    VECTOR_FOR_EACH (site, &sites) {
        int result = repeats(&sites, site) ? 0 : add_rule(builder, site, error);
        if (result)
            return result;
    }
    return 0;
}
