#include "workspace/registries/site.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "policy/request_path.h"
#include "workspace/settings/carry.h"
#include "workspace/writable.h"

bool registry_site_parse(const char *url, struct registry_site *out)
{
    bool is_http = text_starts_with(url, "http://");
    AUTO_FREE char *clean = carry_without_tokens(url, CARRY_REGISTRY);
    if (!clean || (!is_http && !text_starts_with(url, "https://") && !text_starts_with(url, "//")))
        return false;
    const char *host = strstr(clean, "//") + 2;
    const char *path = strchrnul(host, '/');
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    *out = (struct registry_site){.host = xstrndup(host, (size_t)(path - host)),
                                  .path = xstrndup(path, length),
                                  .is_http = is_http};
    for (char *at = out->host; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (!is_http && text_ends_with(out->host, ":443"))
        *strrchr(out->host, ':') = '\0';
    const char *login = strstr(url, "//") + 2;
    const char *end = memrchr(login, '@', strcspn(login, "/"));
    if (end) {
        int size = (int)(end - login);
        out->secret = xasprintf("%.*s%s", size, login, memchr(login, ':', (size_t)size) ? "" : ":");
        out->secret[percent_decode(out->secret, strlen(out->secret), out->secret)] = '\0';
        out->format = "basic";
    }
    return true;
}

void registry_sites_add_login(registry_sites *sites, const struct registry_site *model,
                              const char *path, char *secret, const char *format)
{
    if (secret)
        *VECTOR_PUSH(sites) = (struct registry_site){xstrdup(model->host), xstrdup(path),
                                                     model->is_http, secret, format};
}

void registry_site_free(struct registry_site *site)
{
    free(site->host);
    free(site->path);
    free(site->secret);
    *site = (struct registry_site){0};
}

void registry_sites_free(registry_sites *sites)
{
    VECTOR_FOR_EACH (site, sites)
        registry_site_free(site);
    free(sites->items);
    *sites = (registry_sites){0};
}

bool registry_trusts_source(struct policy_builder *builder, const char *source)
{
    if (*source != '/') /* the environment */
        return true;
    AUTO_RESOLVED struct resolved file = resolver_follow(&builder->resolver, source);
    return !writable_reaches(builder, &file);
}
